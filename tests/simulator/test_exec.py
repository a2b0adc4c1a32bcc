"""`epy exec`."""

import argparse
import io

import pytest
from simulator.baremetal import compile_c
from simulator.images import BRANCH_TO_SELF, IDLE, code, elf, increment, mov, trap

from epy.commands import exec as command

MINUS_ONE_TO_R2 = 0x4B93  # add r2, r2, #-1
SYSTEM_CALL = """
static int error;
static int call(int number, int descriptor, const volatile void *buffer, int size) {
    register int r0 __asm__("r0") = descriptor, r1 __asm__("r1") = (int)buffer;
    register int r2 __asm__("r2") = size, r3 __asm__("r3") = number;
    __asm__ volatile("trap 7" : "+r"(r0), "+r"(r3) : "r"(r1), "r"(r2) : "memory");
    error = r3;
    return r0;
}
enum { OPEN = 2, READ = 4, WRITE = 5 };
"""


@pytest.fixture
def run(tmp_path, capfd, monkeypatch):
    def run(image, *options, stdin=b""):
        if image is not None:
            (tmp_path / "a.elf").write_bytes(image)
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        parser = argparse.ArgumentParser()
        command.add_arguments(parser)
        status = command.main(parser.parse_args([str(tmp_path / "a.elf"), *options]))
        output, errors = capfd.readouterr()
        return status, output, [line for line in errors.splitlines() if "compiling" not in line]

    return run


@pytest.mark.parametrize("number, status", [(3, 47), (4, 0), (5, 1)])
def test_traps_give_the_exit_status(run, number, status):
    assert run(elf({0: code(mov(0, 47), trap(number))})) == (status, "", [])


@pytest.mark.parametrize("options, copies", [([], 1), (["--target", "2,4-6"], 4), (["--target", "all"], 16)])
def test_each_target_core_runs_and_writes(run, options, copies):
    image = elf({0: code(mov(0, 1), mov(1, 0x80), mov(2, 3), trap(0), trap(4)), 0x80: b"hi\n"})
    assert run(image, *options) == (0, "hi\n" * copies, [])


def test_any_cores_failure_is_the_commands(run):
    assert run(compile_c("int main(void) { return this_core() == 9 ? 5 : 0; }"), "--target", "all")[0] == 5


def test_system_calls_read_input_and_write_what_is_still_on_its_way_to_dram(run):
    main = """int main(void) {
        static char line[32];
        volatile char *shared = (char *)DRAM;
        int size = call(READ, 0, line, sizeof line);
        for (int i = 0; i < size; i++) shared[i] = line[size - 1 - i];
        return call(WRITE, 1, shared, size) + call(WRITE, 2, line, 2);
    }"""
    assert run(compile_c(SYSTEM_CALL + main), stdin=b"abcdefghijkl") == (14, "lkjihgfedcba", ["ab"])


@pytest.mark.parametrize("call, errno", [("OPEN, 0, 0, 0", 88), ("WRITE, 7, 0, 1", 9), ("READ, 1, 0, 1", 9)])
def test_other_system_calls_fail_with_an_errno(run, call, errno):
    assert (
        run(compile_c(SYSTEM_CALL + f"int main(void) {{ return call({call}) == -1 ? error : 0; }}"))[0]
        == errno
    )


def test_stats_and_trace_go_to_stderr(run):
    status, output, lines = run(compile_c("int main(void) { return 0; }"), "--trace", "--stats")
    assert (status, output) == (0, "")
    assert any(line.split()[-3:] == ["mov", "r0,0x0", "_main"] for line in lines)
    assert "simulated cycles" in lines[-2]
    assert lines[-1].startswith(f"core 0: {len(lines) - 2} instructions")


@pytest.mark.parametrize("options", [[], ["--trace"]])
def test_the_cycle_limit_ends_an_endless_program(run, options):
    status, _, lines = run(elf({0: code(increment(0), 0xFFE0)}), "--max-cycles", "500", *options)
    assert (status, lines[-1]) == (124, "epy exec: stopped at the limit of 500 cycles")


@pytest.mark.parametrize(
    "image, message",
    [
        (None, "No such file"),
        (b"#!/bin/sh", "not an ELF"),
        (elf({0: code(IDLE)})[:-1], "truncated"),
        (elf({0: code(IDLE)}, machine=62), "EM_X86_64"),
        (elf({0: bytes(0x8002)}), "32 KB"),
        (elf({0: code(0x000F, 0x000F)}), "core 0 at 0x0: unknown instruction"),
        (elf({0: code(IDLE)}), "asleep"),
        (elf({0: code(BRANCH_TO_SELF)}), "in a loop"),
        (elf({0: code(trap(20))}), "unknown trap"),
        (elf({0: code(mov(0, 1), MINUS_ONE_TO_R2, trap(0))}), "in a system call"),
    ],
)
def test_trouble_is_one_line(run, image, message):
    status, _, (line,) = run(image)
    assert status == 125
    assert message in line


@pytest.mark.parametrize(
    "options", [["--target", "16"], ["--target", "3-1"], ["--target", ""], ["--max-cycles", "-1"]]
)
def test_bad_options_are_refused(run, options):
    with pytest.raises(SystemExit):
        run(None, *options)
