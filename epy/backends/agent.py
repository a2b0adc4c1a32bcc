"""epy's agent: drives a Parallella's chip through e-hal, for a host at the other end of stdin and stdout.

The host sends this file as text to a bare Python 3.4, so it stands alone and uses the standard library only.
It runs twice over: a supervisor finds the SDK, holds the lock and outlives a crash, and a worker calls e-hal.
"""

import ctypes
import errno
import fcntl
import glob
import json
import os
import platform
import select
import signal
import struct
import subprocess
import sys
import tempfile
import time

VERSION = 1
GREETING = b"\0epy agent "  # then the version and a newline; a login script may print anything before it

FRAME = struct.Struct("<BI")  # kind, size
MAX_FRAME_BYTES = 40 << 20
# From the host. A NUDGE ends a wait and shows that the host is alive; only OPEN and BATCH are answered.
OPEN, BATCH, NUDGE, QUIT = 1, 2, 3, 4
# To the host: any number of NOTEs, and then OK, or FAILED as the agent's last words.
NOTE, OK, FAILED = 5, 6, 7

OPERATION = struct.Struct("<BII")  # kind, address, size; that much data follows, except for READ
RESET, START, WRITE, READ, WAIT = 1, 2, 3, 4, 5
CORES = 16
# Milliseconds, the first outbox, its size, a reply's size without its image, the largest image, the kind of
# reply that can be held back; then by core the awaited number, and a mask of its group or 0 if not awaited.
WATCH = struct.Struct("<6I16I16H")
REPLY = struct.Struct("<BI")  # core, size; a WAIT gives any number of these, each followed by its data

DEVICE = "/dev/epiphany"  # the node in SDK 2015.1, and later the folder of nodes
DRAM, DRAM_BYTES = 0x8E000000, 0x2000000
WIPED, WIPED_END = DRAM + 0x1000000, DRAM + 0x1400000  # by every e_init, in SDKs 2015.1 and 2016.3
CORE_BYTES, REGISTERS = 0x8000, 0xF0000
CHUNK_BYTES = 0x10000
SECONDS_FOR_LOCK = 2.0  # an earlier agent may still be stopping the cores
SECONDS_TO_END = 3

TEMPERATURE = "The driver does that when the chip is too hot: check the fan, and switch the board off and on"


class Failure(Exception):
    """Its text is for the user."""


def readable(seconds: "float | None") -> bool:
    return bool(select.select([0], [], [], seconds)[0])


def receive_exactly(size: int, silence: "float | None") -> bytes:
    parts = []
    while size:
        part = os.read(0, min(size, CHUNK_BYTES)) if readable(silence) else b""
        if not part:
            raise EOFError
        parts.append(part)
        size -= len(part)
    return b"".join(parts)


def receive(silence: "float | None") -> "tuple[int, bytes]":
    """Raises EOFError when the host has gone, or has said nothing for `silence` seconds."""
    kind, size = FRAME.unpack(receive_exactly(FRAME.size, silence))
    if not OPEN <= kind <= QUIT or size > MAX_FRAME_BYTES:
        raise Failure("the board got a damaged message (kind {}, {} bytes)".format(kind, size))
    if kind == QUIT:
        raise EOFError
    return kind, receive_exactly(size, silence)


def send(output: int, kind: int, data: bytes = b"") -> None:
    rest = memoryview(FRAME.pack(kind, len(data)) + data)
    while rest:
        rest = rest[os.write(output, rest) :]


def say(output: int, kind: int, text: str) -> None:
    send(output, kind, text.encode("utf-8", "replace"))


def access_failure(what: str, code: int) -> Failure:
    if code in (errno.EACCES, errno.EPERM):
        return Failure(
            "no permission to open {0}. Make its node readable and writable by this user, as the stock "
            'images do with a udev rule (MODE="0666"); `ls -lR {0}` shows it'.format(DEVICE)
        )
    if code in (errno.ENOENT, errno.ENODEV, errno.ENXIO, errno.ENOTDIR, errno.EISDIR):
        return Failure(
            "the device node under {} that this SDK needs is missing. Boot a Parallella image whose kernel "
            "has the Epiphany driver, and use that image's own SDK".format(DEVICE)
        )
    return Failure(
        "e-hal's {} failed. Check that the chip is not too hot, and switch the board off and on".format(what)
    )


class HalChip:
    def __init__(self, platform_file: str) -> None:
        try:
            # The two libraries need each other's symbols, and only this order works in every SDK.
            self.hal = ctypes.CDLL("libe-hal.so", ctypes.RTLD_GLOBAL, use_errno=True)
            self.loader = ctypes.CDLL("libe-loader.so", use_errno=True)
        except OSError as error:
            raise Failure("cannot load e-hal ({}). Install the SDK that came with the image".format(error))
        pointer, unsigned, offset = ctypes.c_void_p, ctypes.c_uint, ctypes.c_long
        self.hal.e_alloc.argtypes = [pointer, offset, ctypes.c_size_t]
        for transfer in (self.hal.e_read, self.hal.e_write):
            transfer.argtypes = [pointer, unsigned, unsigned, offset, pointer, ctypes.c_size_t]
            transfer.restype = ctypes.c_ssize_t
        # The structs differ from one SDK to the next, so they are opaque here, with room to spare.
        self.cores, self.dram, info = ((ctypes.c_uint64 * 32)() for _ in range(3))
        # A core's memory is device memory to the ARM, so the host's side of a copy must be aligned too.
        self.buffer = (ctypes.c_uint64 * (CHUNK_BYTES // 8 + 1))()
        self.call(self.hal.e_init, os.fsencode(platform_file))
        self.call(self.hal.e_get_platform_info, info)
        self.name = bytes(info)[8:40].split(b"\0")[0].decode("ascii", "replace")
        # These two only map memory. Once they have opened the device, EACCES cannot mean a lack of permission.
        self.call(self.hal.e_open, self.cores, 0, 0, 4, 4)
        self.call(self.hal.e_alloc, self.dram, 0, DRAM_BYTES)
        self.reset_system()
        self.is_fresh = True

    def call(self, function: "ctypes._NamedFuncPointer", *arguments: object) -> None:
        ctypes.set_errno(0)
        if function(*arguments) != 0:
            raise access_failure(function.__name__, ctypes.get_errno())

    def reset_system(self) -> None:
        """After a failure the other calls may still seem to work, on cores that were never stopped."""
        ctypes.set_errno(0)
        if self.hal.e_reset_system() == 0:
            return
        if ctypes.get_errno() == errno.EACCES:
            raise Failure("the chip's reset was refused. " + TEMPERATURE)
        raise Failure(
            "e-hal's e_reset_system failed. Use the SDK that came with the image's kernel and bitstream, and "
            "switch the board off and on"
        )

    def close(self) -> None:
        """Stops the cores, as far as the chip still allows."""
        self.hal.e_reset_system()
        self.hal.e_close(self.cores)
        self.hal.e_free(self.dram)
        self.hal.e_finalize()

    def reset(self, firmware: bytes) -> None:
        if not self.is_fresh:
            self.reset_system()  # the loader alone cannot stop a core that is stuck
        self.is_fresh = False
        try:
            with tempfile.NamedTemporaryFile(prefix="epy-", suffix=".elf") as file:
                file.write(firmware)
                file.flush()
                self.call(self.loader.e_load_group, os.fsencode(file.name), self.cores, 0, 0, 4, 4, 0)
        except OSError as error:
            raise Failure("cannot put the firmware in a temporary file on the board: {}".format(error))

    def locate(self, address: int, size: int) -> "tuple[object, int, int, int]":
        """e-hal checks neither coordinates nor alignment, and reports success for any register."""
        row, column, offset = (address >> 26) - 32, (address >> 20 & 63) - 8, address & 0xFFFFF
        end = address + size
        if not (address | size) & 3:
            if DRAM <= address <= end <= WIPED or WIPED_END <= address <= end <= DRAM + DRAM_BYTES:
                return self.dram, 0, 0, address - DRAM
            is_register = REGISTERS <= offset < REGISTERS + 0x800 and size == 4
            if 0 <= row < 4 and 0 <= column < 4 and (offset + size <= CORE_BYTES or is_register):
                return self.cores, row, column, offset
        raise Failure("refused to access {} bytes at {:#x}; please report this bug".format(size, address))

    def transfer(self, function: "ctypes._NamedFuncPointer", address: int, size: int, data: bytes) -> bytes:
        space, row, column, offset = self.locate(address, size)
        staged = ctypes.addressof(self.buffer) + address % 8
        ctypes.memmove(staged, data, len(data))
        if function(space, row, column, offset, staged, size) != size:
            raise Failure("e-hal's {} of {} bytes at {:#x} failed".format(function.__name__, size, address))
        return b"" if data else ctypes.string_at(staged, size)

    def write(self, address: int, data: bytes) -> None:
        for start in range(0, len(data), CHUNK_BYTES):
            chunk = data[start : start + CHUNK_BYTES]
            self.transfer(self.hal.e_write, address + start, len(chunk), chunk)

    def read(self, address: int, size: int) -> bytes:
        first, end = address & ~3, address + size + 3 & ~3
        chunks = (
            self.transfer(self.hal.e_read, start, min(end - start, CHUNK_BYTES), b"")
            for start in range(first, end, CHUNK_BYTES)
        )
        return b"".join(chunks)[address - first :][:size]

    def wait(self, flags_address: int, request: bytes) -> bytes:
        """Polls DRAM, never the cores' own memory, since that would slow them."""
        fields = WATCH.unpack(request)
        milliseconds, outboxes, outbox_bytes, header_bytes, largest_image, done = fields[:6]
        numbers, groups = fields[6 : 6 + CORES], fields[6 + CORES :]
        pending = sum(1 << core for core in range(CORES) if groups[core])
        started, replies, is_over = time.monotonic(), [], False
        while not is_over:
            flags = struct.unpack("<16I", self.read(flags_address, 4 * CORES))
            for core in range(CORES):
                if pending >> core & 1 and flags[core] == numbers[core]:
                    pending ^= 1 << core
                    outbox = outboxes + core * outbox_bytes
                    reply = self.read(outbox, header_bytes)
                    kind, image_bytes = struct.unpack_from("<II", reply)
                    reply += self.read(outbox + header_bytes, min(image_bytes, largest_image))
                    replies.append(REPLY.pack(core, len(reply)) + reply)
                    is_over = is_over or kind != done or not pending & groups[core]
            waited = time.monotonic() - started
            is_over = is_over or waited * 1000 >= milliseconds or readable(min(waited / 10, 0.002))
        return b"".join(replies)

    def run(self, batch: bytes) -> bytes:
        results, at = [], 0
        while at < len(batch):
            kind, address, size = OPERATION.unpack_from(batch, at)
            start = at + OPERATION.size
            at = start if kind == READ else start + size
            if kind == WRITE:
                self.write(address, batch[start:at])
            elif kind == READ:
                results.append(self.read(address, size))
            elif kind == WAIT:
                results.append(self.wait(address, batch[start:at]))
            elif kind == RESET:
                self.reset(batch[start:at])
            elif kind == START:
                self.call(self.hal.e_start_group, self.cores)
            else:
                raise Failure("the board got an unknown operation, {}".format(kind))
        return b"".join(results)


def work(output: int, platform_file: str, silence: "float | None") -> None:
    chip = HalChip(platform_file)
    try:
        say(output, NOTE, "chip: {}, opened and reset".format(chip.name))
        send(output, OK)
        while True:
            kind, data = receive(silence)
            if kind == BATCH:
                send(output, OK, chip.run(data))
    finally:
        signal.alarm(SECONDS_TO_END)  # e-hal may hang, and the supervisor may be gone
        chip.close()


def library_folders(home: str) -> "list[str]":
    """Where the SDK's setup.sh has libraries looked for. Only an interactive shell has run that script."""
    command = ["/bin/sh", "-c", '. "$EPIPHANY_HOME/setup.sh" >&2; printf %s "$LD_LIBRARY_PATH"']
    try:
        path = subprocess.check_output(
            command, stdin=subprocess.DEVNULL, env=dict(os.environ, EPIPHANY_HOME=home)
        )
    except subprocess.CalledProcessError:
        raise Failure(
            "cannot run the SDK's {}/setup.sh. Install the SDK that came with the image".format(home)
        )
    # The script leaves an empty entry, which would stand for the current folder.
    return [folder for folder in os.fsdecode(path).split(":") if folder]


def find_sdk(patterns: "list[str]") -> "tuple[list[str], str]":
    """Its folders of libraries and its platform file."""
    chosen = os.environ.get("EPIPHANY_HOME")
    homes = [chosen] if chosen else [home for each in patterns for home in sorted(glob.glob(each))[::-1]]
    for home in homes:
        if os.path.isfile(os.path.join(home, "setup.sh")):
            platform_file = os.environ.get("EPIPHANY_HDF") or os.path.join(home, "bsps/current/platform.hdf")
            if not os.path.isfile(platform_file) or not platform_file.endswith(".hdf"):
                raise Failure(
                    "the SDK's platform file {} is missing, or its name does not end in .hdf. Repair the "
                    "link bsps/current, or set EPIPHANY_HDF".format(platform_file)
                )
            return library_folders(home), platform_file
    raise Failure(
        "no Epiphany SDK: there is no setup.sh in {}. On a Parallella, install the SDK at {} or set "
        "EPIPHANY_HOME; from another computer, use EPY_DEVICE=ssh://user@host".format(
            "EPIPHANY_HOME, " + chosen if chosen else " or ".join(patterns), patterns[0]
        )
    )


def lock_holder(lock: int) -> str:
    inode = ":{}".format(os.fstat(lock).st_ino)
    with open("/proc/locks") as file:
        holders = [words[4] for words in map(str.split, file) if words[5].endswith(inode)]
    return " (process {} on the board)".format(holders[0]) if holders else ""


def take_lock(path: str) -> int:
    """The driver lets anybody reset the chip. This lock needs no file of its own, and dies with its holder."""
    try:
        lock = os.open(path, os.O_RDONLY)
    except OSError as error:
        raise access_failure("open", error.errno or 0)
    deadline = time.monotonic() + SECONDS_FOR_LOCK
    while True:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return lock
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise Failure(
                    "the chip is in use by another epy device{}. Close that device, or wait for its "
                    "program to end".format(lock_holder(lock))
                )
            time.sleep(0.02)


def see_out(worker: "subprocess.Popen[bytes]", may_stay: bool) -> int:
    """A worker that hangs in e-hal must not keep the lock once the host has gone."""
    ended = select.poll()
    ended.register(0, select.POLLHUP)
    while may_stay and worker.poll() is None and not ended.poll(100):
        pass
    try:
        return worker.wait(SECONDS_TO_END)
    except subprocess.TimeoutExpired:
        worker.kill()
        return worker.wait()


def supervise(output: int, source: bytes) -> None:
    os.write(output, GREETING + "{}\n".format(VERSION).encode())
    settings = json.loads(receive(None)[1].decode())
    if settings["version"] != VERSION:
        raise Failure("the host speaks version {}, and the agent {}".format(settings["version"], VERSION))
    system = (VERSION, platform.python_version(), platform.release(), platform.machine())
    say(output, NOTE, "agent: version {}, Python {}, Linux {} on {}".format(*system))
    folders, platform_file = find_sdk(settings["sdk"])
    say(output, NOTE, "SDK: {}".format(os.path.realpath(platform_file)))
    locked = DEVICE if os.path.exists(DEVICE) else platform_file
    lock = take_lock(locked)
    say(output, NOTE, "lock: taken on {}".format(locked))
    # libe-hal names libe-loader and libesim without a path, so that must be set before the process starts.
    environment = dict(os.environ, LD_LIBRARY_PATH=":".join(folders))
    environment.pop("EHAL_GDBSERVER", None)  # it makes the cores start halted
    command = [sys.executable, "-I", "-S", "-c", source.decode(), platform_file, str(settings["silence"])]
    status = see_out(subprocess.Popen(command, stdout=output, env=environment, pass_fds=[lock]), True)
    if status < 0:
        null = subprocess.DEVNULL  # with no requests, a worker only stops the cores
        see_out(subprocess.Popen(command, stdin=null, stdout=null, stderr=null, env=environment), False)
    if status == -signal.SIGBUS:
        raise Failure("the chip did not answer an access (SIGBUS). " + TEMPERATURE)
    if status < 0:
        raise Failure("the process that calls e-hal died of signal {}. Try `epy doctor`".format(-status))


def main(source: bytes) -> int:
    output = os.dup(1)
    os.dup2(2, 1)  # so that nothing which e-hal prints can be taken for a frame
    try:
        if sys.argv[1:]:
            for number in (signal.SIGHUP, signal.SIGTERM):
                signal.signal(number, lambda *_: sys.exit(1))
            work(output, sys.argv[1], float(sys.argv[2]) or None)
        else:
            supervise(output, source)
    except (EOFError, BrokenPipeError):
        pass
    except Failure as failure:
        say(output, FAILED, str(failure))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(globals().get("source", b"")))  # the host's one-line program leaves this text there
