"""The connection to an agent: a child process, which is the agent itself or ssh."""

import contextlib
import json
import logging
import os
import re
import select
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

from epy.backends import Disconnected, agent

SDK_FOLDERS = ["/opt/adapteva/esdk", "/opt/adapteva/esdk.*"]
SECONDS_TO_LOG_IN = 30.0
SECONDS_TO_TYPE = 120.0  # a password, or yes to a new host key
SECONDS_TO_ANSWER = 20.0  # without a byte moving either way
SECONDS_TO_END = 5.0
# A pulled cable ends no connection, so the agent takes this much silence to mean that the host has gone.
SECONDS_OF_SILENCE = 120.0
_BEATS_PER_SILENCE = 12
_SECONDS_BETWEEN_LOOKS = 0.002

steps = logging.getLogger("epy.board")

# The same for every board, and free of what sh or tcsh would expand within single quotes.
_BOOTSTRAP = "import sys;pipe=sys.stdin.buffer;source=pipe.read(int(pipe.readline()));exec(source)"
_URL = re.compile(
    r"ssh://(?:(?P<user>\w[\w.-]*)@)?(?:(?P<host>\w[\w.-]*)|\[(?P<ipv6>[\da-fA-F:.]+(?:%\w+)?)\])"
    r"(?::(?P<port>\d{1,5}))?/?",
    re.ASCII,
)
_GREETING = re.compile(re.escape(agent.GREETING) + rb"(\d+)\n")
_MOST_BEFORE_GREETING = 1 << 20
_ADVICE = {
    "Permission denied": (
        "the login was refused. Check the user's name, and install an ed25519 key with `ssh-keygen -t ed25519` "
        "and `ssh-copy-id -i ~/.ssh/id_ed25519`: from OpenSSH 8.8, an RSA key cannot log in to the older images"
    ),
    "Host key verification failed": "ssh does not trust the board's host key. Log in once with ssh to check it",
    "Could not resolve": "ssh cannot find that host. Check its name, or give its IP address",
    "connect to host": "ssh cannot reach the board. Check that it is on and has booted, and its address and port",
}
_COMMAND_NOT_FOUND = re.compile(r"python3.*(not found|No such file)")


def agent_command(name: str, may_ask: bool) -> list[str]:
    """What starts the agent for the device `name`."""
    if name == "board":
        return [sys.executable, "-I", "-S", "-c", _BOOTSTRAP]
    # Strict, since an ssh configuration may hand these names to a shell.
    url = _URL.fullmatch(name)
    if not url or not 0 < int(url["port"] or 22) < 65536:
        raise Disconnected(
            "the address must be ssh://user@host[:port], with only letters, digits, '_', '.' and '-' in the "
            "names, and no password"
        )
    command = ["ssh", "-T", "-x", "-o", "ConnectTimeout=10"] + ([] if may_ask else ["-o", "BatchMode=yes"])
    command += ["-l", url["user"]] if url["user"] else []
    command += ["-p", url["port"]] if url["port"] else []
    return [*command, "--", url["host"] or url["ipv6"], f"python3 -I -S -c '{_BOOTSTRAP}'"]


class Link:
    """Once a method has raised anything, the link is closed."""

    def __init__(self, name: str) -> None:
        self._is_remote = name != "board"
        self._is_greeted = False
        self._received = bytearray()
        self._sending = threading.Lock()
        self._closed = threading.Event()
        may_ask = self._is_remote and os.isatty(0)
        self._start(agent_command(name, may_ask))
        silence = SECONDS_OF_SILENCE if self._is_remote else 0
        try:
            self._greet(SECONDS_TO_TYPE if may_ask else SECONDS_TO_LOG_IN)
            settings = {"version": agent.VERSION, "sdk": SDK_FOLDERS, "silence": silence}
            self.request(agent.OPEN, json.dumps(settings).encode())
        except BaseException:
            self.close(patient=False)
            raise
        if silence:
            threading.Thread(target=self._beat, name="epy heartbeat", daemon=True).start()

    def _start(self, command: list[str]) -> None:
        # Ctrl-C must stop a kernel, not the connection, and a child keeps the signals that we block.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            self._process = subprocess.Popen(
                command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log
            )
        except OSError as error:
            self._log.close()
            advice = "Install the OpenSSH client" if self._is_remote else "Check this Python"
            raise Disconnected(f"cannot run {command[0]} ({error.strerror}). {advice}") from None
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        assert self._process.stdin and self._process.stdout
        self._to_agent, self._from_agent = self._process.stdin, self._process.stdout
        os.set_blocking(self._to_agent.fileno(), False)
        self._writable, self._readable = select.poll(), select.poll()
        self._writable.register(self._to_agent, select.POLLOUT)
        self._readable.register(self._from_agent, select.POLLIN)

    def _greet(self, seconds: float) -> None:
        source = Path(agent.__file__).read_bytes()
        deadline = time.monotonic() + seconds
        self._send(b"%d\n" % len(source) + source, seconds)
        while not (greeting := _GREETING.search(self._received)):
            if len(self._received) > _MOST_BEFORE_GREETING or not self._fill(deadline - time.monotonic()):
                raise self._failure(
                    f"the agent did not start within {seconds:g} s. Check that you can log in with ssh, and "
                    "that no login script waits for input"
                )
        version = int(greeting[1])
        del self._received[: greeting.end()]
        self._is_greeted = True
        if version != agent.VERSION:
            raise self._failure(f"the agent speaks version {version}, and the host {agent.VERSION}")

    def _send(self, data: bytes, seconds: float) -> bool:
        """Does not mind a broken pipe, as the reason for that is in what remains to be read."""
        rest = memoryview(data)
        with self._sending, contextlib.suppress(BrokenPipeError):
            while rest and not self._to_agent.closed and self._writable.poll(seconds * 1000):
                rest = rest[self._to_agent.write(rest) or 0 :]
            return not rest
        return True

    def _fill(self, seconds: float) -> bool:
        if not self._readable.poll(max(seconds, 0) * 1000):
            return False
        data = self._from_agent.read(1 << 16)
        if not data:
            raise self._failure(None)
        self._received += data
        return True

    def _beat(self) -> None:
        while not self._closed.wait(SECONDS_OF_SILENCE / _BEATS_PER_SILENCE):
            self._send(agent.FRAME.pack(agent.NUDGE, 0), 0)

    def request(self, kind: int, data: bytes, give_up: Callable[[], bool] | None = None) -> bytes:
        """One round trip. The agent's wait is cut short once `give_up` is true."""
        if not self._send(agent.FRAME.pack(kind, len(data)) + data, SECONDS_TO_ANSWER):
            raise self._silent()
        while True:
            kind, size = agent.FRAME.unpack(self._take(agent.FRAME.size, give_up))
            if not agent.NOTE <= kind <= agent.FAILED or size > agent.MAX_FRAME_BYTES:
                raise self._failure(f"the board sent a damaged message (kind {kind}, {size} bytes)")
            answer = self._take(size, None)
            if kind == agent.OK:
                return answer
            if kind == agent.FAILED:
                raise self._failure(answer.decode(errors="replace"))
            steps.info(answer.decode(errors="replace"))

    def _take(self, size: int, give_up: Callable[[], bool] | None) -> bytes:
        deadline = time.monotonic() + SECONDS_TO_ANSWER
        while len(self._received) < size:
            if give_up and give_up():
                self._send(agent.FRAME.pack(agent.NUDGE, 0), 0)
                give_up = None
            if self._fill(_SECONDS_BETWEEN_LOOKS if give_up else SECONDS_TO_ANSWER):
                deadline = time.monotonic() + SECONDS_TO_ANSWER
            elif time.monotonic() >= deadline:
                raise self._silent()
        taken = bytes(self._received[:size])
        del self._received[:size]
        return taken

    def _silent(self) -> Disconnected:
        return self._failure(
            f"the board has not answered for {SECONDS_TO_ANSWER:g} s. Check its network and power, and "
            "switch it off and on if it has locked up"
        )

    def _failure(self, reason: str | None) -> Disconnected:
        """`reason` is None if the other end has closed without giving one."""
        if reason is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(1)  # ssh may have more to say
        log = os.pread(self._log.fileno(), 2000, max(os.fstat(self._log.fileno()).st_size - 2000, 0))
        # The loader warns of sections that the firmware has no use for.
        lines = [
            line.strip() for line in log.decode(errors="replace").splitlines() if "not in binary" not in line
        ]
        said = " | ".join(list(filter(None, lines))[-3:])
        self.close(patient=False)
        return Disconnected((reason or self._why_closed(said)) + (f" (it said: {said})" if said else ""))

    def _why_closed(self, said: str) -> str:
        if self._is_greeted:
            return "the connection to the board was lost. Check its network and power"
        if _COMMAND_NOT_FOUND.search(said):
            return "the board has no python3. Install the package python3 there; any version from 3.4 will do"
        advice = (text for sign, text in _ADVICE.items() if sign in said)
        return next(advice, "the agent did not start. Check that you can log in with ssh and run python3")

    def close(self, patient: bool = True) -> None:
        """With `patient`, returns once the cores have stopped and the lock is free."""
        if self._closed.is_set():
            return
        self._closed.set()
        self._send(agent.FRAME.pack(agent.QUIT, 0), 0)  # a forked process may be holding the pipe open
        with self._sending:
            self._to_agent.close()
        self._from_agent.close()
        try:
            # ssh can go at once, since the agent on the board notices that.
            self._process.wait(SECONDS_TO_END if patient or not self._is_remote else 0)
        except subprocess.TimeoutExpired:
            self._process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(1)
            self._process.kill()
            self._process.wait()
        self._log.close()
