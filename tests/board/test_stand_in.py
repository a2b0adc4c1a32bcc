"""The stand-in must complain, or the other tests prove little."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import ctypes, os, sys
hal = ctypes.CDLL("libe-hal.so", ctypes.RTLD_GLOBAL)
cores, dram, data = (ctypes.create_string_buffer(256) for _ in range(3))
long = ctypes.c_long
hal.e_init(os.fsencode(sys.argv[1]))
hal.e_open(cores, 0, 0, 4, 4)
hal.e_alloc(dram, long(0), long(1 << 25))
read = lambda space, offset, size, row=0, into=data: hal.e_read(space, row, 0, long(offset), into, long(size))
{}
hal.e_close(cores), hal.e_free(dram), hal.e_finalize()
"""


@pytest.mark.parametrize(
    "misuse, complaint",
    [
        ("read(cores, 2, 4)", "misaligned"),
        ("read(cores, 0, 4, into=ctypes.byref(data, 1))", "misaligned"),
        ("read(cores, 0x7FFC, 8)", "beyond a core's memory"),
        ("read(cores, 0xF0400, 8)", "not to one register"),
        ("read(cores, 0, 4, row=4)", "outside the group"),
        ("read(dram, 0x1000000, 4)", "DRAM that e_init wipes"),
        ("hal.e_load_group(b'x', cores, 0, 0, 4, 4, 0)", "without e_reset_system"),
        ("hal.e_write(cores, 0, 0, long(0), data, long(4))", "cores may be running"),
    ],
)
def test_complaints(board, misuse, complaint):
    libraries = ":".join(map(str, board.home.glob("tools/*/lib")))
    command = [
        sys.executable,
        "-I",
        "-S",
        "-c",
        PROGRAM.format(misuse),
        board.home / "bsps/current/platform.hdf",
    ]
    subprocess.run(command, env=os.environ | {"LD_LIBRARY_PATH": libraries}, check=True)
    assert complaint in board.complaints.pop()
    board.is_stopped = True


@pytest.mark.parametrize("board", ["2016.11", "2019.1"], indirect=True)
def test_later_releases_need_a_library_of_the_cross_compilers(board):
    command = [sys.executable, "-c", "import ctypes; ctypes.CDLL('libe-hal.so')"]
    environment = os.environ | {"LD_LIBRARY_PATH": str(board.home / "tools/host/lib")}
    assert b"libesim.so: cannot open" in subprocess.run(command, env=environment, capture_output=True).stderr
