"""Loads the compiled engine, building it first if the cache has no good copy.

Numba's own cache would need Numba at every start: its import alone takes 0.16 s, and our whole start 0.11 s.
An entry is gzipped, so one that is damaged or half written fails gzip's CRC.
"""

import contextlib
import ctypes
import functools
import gzip
import hashlib
import os
import subprocess
import sys
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm

ENTRY_POINT = "epysim_serve"
C_FUNCTIONS = ("memcpy", "memmove", "memset", "rint", "trunc")  # LLVM may compile its built-ins to these.
PACKAGE = Path(__file__).resolve().parent.parent
SECONDS_FOR_ANOTHERS_BUILD = 60.0  # it may have been suspended

Serve = Callable[[int, int, int, int, int], int]

_loading = threading.Lock()


def engine() -> Serve:
    """The compiled `scheduler.serve`. It takes the machine's address, and releases the GIL."""
    with _loading:
        return _load()[0]


@functools.cache
def _load() -> tuple[Serve, Any]:
    """The entry point, and the owner of its memory."""
    process = ctypes.CDLL(None)
    for name in C_FUNCTIONS:
        if hasattr(process, name):
            llvm.add_symbol(name, ctypes.cast(getattr(process, name), ctypes.c_void_p).value)
    linker = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
    linker.add_object_file(llvm.ObjectFileRef.from_data(cached_object(cache_path(), _build)))
    linker.finalize_object()
    prototype = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, *[ctypes.c_int64] * 4)
    return prototype(linker.get_function_address(ENTRY_POINT)), linker


def _processor() -> tuple[str, str]:
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list them on every system.
        features = ""
    return llvm.get_host_cpu_name(), features


def target_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    name, features = _processor()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(cpu=name, features=features, opt=3, codemodel="jitdefault", jit=True)


def cache_path(package: Path = PACKAGE) -> Path:
    """Where the engine is kept, for these sources on this processor."""
    key = hashlib.sha256(repr((llvmlite.__version__, llvm.get_process_triple(), _processor())).encode())
    for source in sorted(package.rglob("*.py")):
        key.update(hashlib.sha256(source.read_bytes()).digest())
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    return (
        Path(os.environ.get("EPY_CACHE_DIR") or user_cache / "epy")
        / "simulator"
        / f"{key.hexdigest()[:32]}.gz"
    )


def cached_object(path: Path, build: Callable[[], bytes]) -> bytes:
    """The code cached at `path`, or else what `build` gives."""
    if code := _kept(path):
        return code
    print(
        "epysim: compiling the simulator, once; this takes up to half a minute", file=sys.stderr, flush=True
    )
    with _turn_to_build(path.parent):
        return _kept(path) or _keep(path, build())


@contextlib.contextmanager
def _turn_to_build(folder: Path) -> Iterator[None]:
    """Spares parallel first runs from all compiling, for 14 s each. It only saves time, so they may do without."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(ImportError, OSError):
            import fcntl

            folder.mkdir(parents=True, exist_ok=True)
            lock = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, lock)
            deadline = time.monotonic() + SECONDS_FOR_ANOTHERS_BUILD
            while time.monotonic() < deadline:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    time.sleep(0.05)
        yield


def _kept(path: Path) -> bytes | None:
    try:
        return gzip.decompress(path.read_bytes())
    except (OSError, EOFError, zlib.error):
        return None


def _keep(path: Path, code: bytes) -> bytes:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(code))
    except OSError as error:
        print(f"epysim: cannot keep the compiled simulator ({error}); set EPY_CACHE_DIR", file=sys.stderr)
    return code


def _build() -> bytes:
    """Compile in another process, where Numba's settings can be our own."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    # `build` optimises the whole engine once, so Numba need not do so again for every caller.
    environment["NUMBA_OPT"] = "0"
    # The user's own folder is left out, lest a file there hide a module that Numba needs.
    environment["PYTHONPATH"] = os.pathsep.join([str(PACKAGE.parent), *filter(None, sys.path[1:])])
    command = [sys.executable, "-m", "epysim.native.build"]
    entry = cache_path()
    result = subprocess.run(command, env=environment, cwd=PACKAGE.parent, capture_output=True)
    if result.returncode != 0:
        raise RuntimeError(f"the simulator did not compile:\n{result.stderr.decode(errors='replace')}")
    if cache_path() != entry:
        raise RuntimeError("epysim's files changed while it was compiling: run the program again")
    return result.stdout
