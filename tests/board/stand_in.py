"""A Parallella's SDK on this machine: the libraries in sdk/, with a simulated chip behind them."""

import contextlib
import enum
import errno
import platform
import queue
import random
import select
import shutil
import socket
import struct
import subprocess
import tempfile
import threading
from concurrent.futures import Future
from pathlib import Path

import epysim

RELEASES = {"2015.1": 201501, "2016.3": 201603, "2016.11": 201611, "2019.1": 201901}
SOURCES = Path(__file__).with_name("sdk")
HEADER = struct.Struct("<III")
WIPED, WIPED_BYTES = epysim.DRAM_BASE + 0x1000000, 0x400000
CYCLES_PER_READ = 2_000
CYCLES_WHILE_HOST_IS_QUIET = 20_000
JUNK = random.Random(0).randbytes(0x8000)


class Request(enum.IntEnum):
    COMPLAIN, FINALIZE, OPEN_NODE, READ, WRITE, RESET, WIPE = b"CFNRWXZ"


def build_sdk(home, release):
    """Laid out and linked as that release is. No library says where the others lie: only setup.sh does."""
    for name in ("host", "e-gnu"):
        (home / f"tools/{name}.{platform.machine()}/lib").mkdir(parents=True)
        (home / "tools" / name).symlink_to(f"{name}.{platform.machine()}")
    (home / "bsps/parallella").mkdir(parents=True)
    (home / "bsps/current").symlink_to("parallella")
    (home / "bsps/current/platform.hdf").touch()
    host, gnu = home / "tools/host/lib", home / "tools/e-gnu/lib"

    def build(name, folder, *linking):
        compiler = ["cc", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", f"-DRELEASE={RELEASES[release]}"]
        library = folder / ("libesim.so" if name == "esim" else f"libe-{name}.so")
        command = [*compiler, SOURCES / f"{name}.c", "-o", library, "-Wl,--no-as-needed", *linking]
        subprocess.run(command, check=True)

    if release == "2015.1":
        build("loader", host)
        build("hal", home / "bsps/current")
        (host / "libe-hal.so").symlink_to("../../../bsps/current/libe-hal.so")
        searched = ["host"]
    else:
        esim = []
        if release != "2016.3":  # built with --enable-esim
            build("esim", gnu)
            esim = [f"-L{gnu}", "-lesim"]
        build("loader", host, "-Wl,-soname,libe-loader.so.0", *esim)
        (host / "libe-loader.so.0").symlink_to("libe-loader.so")
        build("hal", host, f"-L{host}", "-le-loader", *esim)
        searched = ["e-gnu.$(uname -m)", "host.$(uname -m)"]
    folders = "".join(f"$EPIPHANY_HOME/tools/{name}/lib:" for name in searched)
    (home / "setup.sh").write_text(
        f'export LD_LIBRARY_PATH="{folders}$LD_LIBRARY_PATH"\n'
        'export EPIPHANY_HDF="$EPIPHANY_HOME/bsps/current/platform.hdf"\n'
    )


class StandIn:
    """Serves the libraries from a thread. `home` is the value for EPIPHANY_HOME."""

    def __init__(self, release="2016.11", chaos=None):
        self.home = Path(tempfile.mkdtemp(prefix="esdk."))  # short, as a socket's path must be
        build_sdk(self.home, release)
        self._chaos = chaos
        self._chip = epysim.Chip()
        self.mend()
        self.complaints = []
        self.is_in_use = False
        self.is_stopped = True  # no core has been written to since the last reset
        self._calls = queue.SimpleQueue()
        self._is_closing = False
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(str(self.home / "bsps/current/chip"))
        self._listener.listen()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def mend(self):
        """These are the faults that a test may set."""
        self.node_error = 0  # the errno from opening the device node
        self.is_too_hot = False  # the driver refuses resets, and answers an access with SIGBUS
        self.reset_error = 0  # the errno from e_reset_system, while all else works
        self.dead_cores = set()  # writes to them are lost
        self.next_read = "works"  # or "sigbus", or "hangs"
        self.before_read = lambda chip: None

    def close(self):
        self._is_closing = True
        self._thread.join()
        self._listener.close()
        shutil.rmtree(self.home)

    def on_chip(self, call):
        """The result of `call(chip)`, between two requests."""
        future = Future()
        self._calls.put((call, future))
        return future.result(10)

    def _serve(self):
        user, is_busy = None, False
        while not self._is_closing:
            while not self._calls.empty():
                call, future = self._calls.get()
                try:
                    future.set_result(call(self._chip))
                except Exception as error:
                    future.set_exception(error)
            ready = select.select(
                [user, self._listener] if user else [self._listener], [], [], 0 if is_busy else 0.02
            )[0]
            if user in ready:
                is_busy = self._answer(user)
                if not is_busy:
                    user.close()
                    user, self.is_in_use = None, False
            elif ready:
                if user:
                    self.complaints.append("two programs used the chip at once")
                user, self.is_in_use = self._listener.accept()[0], True
            elif user:
                is_busy = self._run(CYCLES_WHILE_HOST_IS_QUIET)

    def _run(self, cycles):
        try:
            return self._chip.run(cycles)
        except epysim.CoreFault as fault:
            self.complaints.append(str(fault))
            return True

    def _answer(self, user):
        """Returns whether the user is still there."""
        with contextlib.suppress(ConnectionError):
            if header := user.recv(HEADER.size, socket.MSG_WAITALL):
                request, address, size = HEADER.unpack(header)
                has_data = size and request in (Request.WRITE, Request.COMPLAIN)
                data = user.recv(size, socket.MSG_WAITALL) if has_data else b""
                if answer := self._obey(request, address, size, data):
                    user.sendall(struct.pack("<i", answer[0]) + answer[1])
                return True
        return False

    def _obey(self, request, address, size, data):
        """A status and data, for the requests that are answered."""
        match request:
            case Request.WRITE if address >> 20 not in {
                epysim.core_address(n) >> 20 for n in self.dead_cores
            }:
                self._chip.write(address, data)
                self.is_stopped = False
            case Request.READ | Request.WIPE if self.is_too_hot:
                return errno.EFAULT, b""
            case Request.READ if self.next_read == "works":
                self.before_read(self._chip)
                self._run(CYCLES_PER_READ)
                return 0, self._chip.read(address, size)
            case Request.READ:
                fault, self.next_read = self.next_read, "works"
                return (errno.EFAULT, b"") if fault == "sigbus" else None
            case Request.RESET if self.is_too_hot:
                return errno.EACCES, b""
            case Request.RESET if self.reset_error:
                return self.reset_error, b""
            case Request.RESET:
                self._reset()
                return 0, b""
            case Request.OPEN_NODE:
                return self.node_error, b""
            case Request.WIPE:
                self._chip.write(address, bytes(size))
                return 0, b""
            case Request.COMPLAIN:
                self.complaints.append(data.decode())
            case Request.FINALIZE:
                if not self.is_stopped and not (self.is_too_hot or self.reset_error):
                    self.complaints.append("e_finalize while the cores may be running")
                return 0, b""
        return None

    def _reset(self):
        """Memory is not cleared, so it holds junk, and in DRAM what looks like the replies of an earlier run."""
        if (
            self._chaos is None
            and not self.is_stopped
            and self._chip.read(WIPED, WIPED_BYTES) != bytes(WIPED_BYTES)
        ):
            self.complaints.append("a core wrote to the DRAM that e_init wipes")
        self._chip = epysim.Chip(chaos=self._chaos)
        for core in range(16):
            self._chip.write(epysim.core_address(core), JUNK)
        self._chip.write(epysim.DRAM_BASE, struct.pack("<I", 1) * 0x400)
        self.is_stopped = True
