"""What the firmware's own disassembly must show, and the bound on its C stack."""

import functools
import re
import subprocess
from dataclasses import dataclass, field

import numpy as np
import pytest
from toolchain import ROOT, tool

import epy
from epy.firmware import PATH, shipped
from epy.firmware.sharing import SUFFIX
from epy.machine.protocol import CORE_BYTES, core_address

STACK_BYTES = shipped().addresses["stack_top"] - shipped().addresses["stack_bottom"]
# A fault while a result is being exported comes back here once, and then there is no result.
FINISHING = {"fault", "finish", "consult_host", "export_to_host"}


@dataclass
class Function:
    address: int
    code: list = field(default_factory=list)

    @property
    def is_resident(self):
        return self.address < CORE_BYTES

    def matches(self, pattern):
        return [found for line in self.code if (found := re.fullmatch(pattern, line))]

    @property
    def frame(self):
        pushed = [int(m[2], 16) * (8 if m[1] else 4) for m in self.matches(r"str(d?) \w+,\[sp\],-(0x\w+)")]
        return sum(pushed) + sum(int(m[1]) for m in self.matches(r"add sp,sp,-(\d+)"))


@functools.cache
def functions():
    listing = subprocess.run(
        [tool("objdump"), "-D", "-j.resident", "-j.library", PATH], capture_output=True, text=True
    )
    symbols = subprocess.run([tool("objdump"), "-t", PATH], capture_output=True, text=True).stdout
    names = set(re.findall(r" [lg] +\.\w+\s+0*[1-9a-f]\w* _(\S+)", symbols))  # with a size, and not data
    found, current = {}, None
    for line in listing.stdout.splitlines():
        if heading := re.fullmatch(r"(\w+) <_?(.*)>:", line):
            current = Function(int(heading[1], 16))
            if heading[2] in names:
                found[heading[2]] = current
        elif current and line.count("\t") == 2:
            current.code.append(line.split("\t")[2])
    assert found["serve"].code and any(name.startswith("op_") for name in found), (
        "the listing was not understood"
    )
    return found


def callees(name):
    """Those that it calls, and those that it jumps to. Dispatch to the next handler is neither."""
    own = functions()[name]
    calls, jumps = (
        {m[1] for m in own.matches(rf"{how} \w+ <_([\w.]+)>")} & set(functions())
        for how in ("bl", "b(?!l )\\w*")
    )
    indirect = bool(own.matches(r"jalr .*")) or (
        bool(own.matches(r"jr .*")) and not own.matches(r"ldrd .*\[r34\].*")
    )
    if name == "serve":
        calls |= {other for other in functions() if other.startswith("op_")}
        calls |= {
            other for other in functions() if re.match("stream_|begin_strips|leave_buffer|.*_anywhere", other)
        }
    elif name == "call_hook":
        calls |= {"empty_buffer"}
    elif name in ("op_wide", "op_wide_checked"):
        calls |= {other for other in functions() if re.match("(checked_)?(double|u?long)_", other)}
    elif indirect and own.is_resident:
        calls |= {"reach", "forward", "relocate"}
    elif indirect and name not in ("op_arithmetic", "mixed_arithmetic"):
        calls |= routine_operands() - {name}
    return with_twins(calls, name), with_twins(jumps - {name}, name)


def with_twins(names, caller):
    """Kernels with shared arrays get those in their place."""
    return names | {name + SUFFIX for name in names} & set(functions()) - {caller}


@functools.cache
def routine_operands():
    """Every library function that the compiler can name in an instruction."""
    compiler = "".join(path.read_text() for path in (ROOT / "epy/compiler").rglob("*.py"))
    named = {
        name for name in functions() if f'"{name}"' in compiler or name.startswith(("math_", "combine_"))
    }
    return {
        name
        for name in named
        if re.match("math_|float_|set_in_|order_|combine_|check_out|receive_[ai]", name)
    }


def static_bound():
    graph = {name: callees(name) for name in functions()}
    again = sum(functions()[name].frame for name in FINISHING)

    @functools.cache
    def depth(name):
        if name in FINISHING:
            outside = set().union(*(calls | jumps for calls, jumps in map(graph.get, FINISHING))) - FINISHING
            return 2 * again + max(map(depth, outside))
        calls, jumps = graph[name]
        return max([functions()[name].frame + max(map(depth, calls), default=0), *map(depth, jumps)])

    return depth("serve")  # any other recursion would end this in a RecursionError


def test_no_path_through_the_code_can_overflow_the_c_stack():
    for name, function in functions().items():
        if name == "unwind":  # it empties the stack, and never returns
            assert function.matches(r"mov sp,0x\w+") and not function.matches(r"rts|bl .*|.*\[sp.*")
            continue
        changes = function.matches(r"\w+ sp,.*|.*\[sp\],.*")
        understood = function.matches(r"add sp,sp,-?\d+|strd? \w+,\[sp\],-0x\w+|ldrd? \w+,\[sp\],\+0x\w+")
        assert len(changes) == len(understood), name
    assert 200 < static_bound() <= STACK_BYTES


def test_resident_code_calls_the_library_only_where_it_saves_the_registers_that_the_library_does_not():
    indirect = {
        name
        for name, function in functions().items()
        if function.is_resident and function.matches("j(al)?r .*")
    }
    assert indirect == {
        "call_hook",
        "serve",
        "visit_roots",
        "visit_items",
        "visit_values",
    }  # a kernel never returns to `serve`
    assert not any(
        function.matches(r".*<_visit_items>") for function in functions().values() if not function.is_resident
    )


def test_handlers_jump_to_the_next_and_never_return():
    for name, function in functions().items():
        if name.startswith("op_") or function.matches(r"ldrd .*\[r34\].*"):
            assert not function.matches("rts"), name


def test_resident_code_needs_nothing_from_the_library():
    for name, function in functions().items():
        if function.is_resident and name not in ("serve", "call_hook"):
            assert all(functions()[other].is_resident for other in set().union(*callees(name))), name


def test_gcc_never_switches_the_fpus_mode():
    for name, function in functions().items():
        assert not function.matches(r"movfs \w+,config"), name


def deepest_paths(grid, items):
    """Each of these collects or faults from deep inside an instruction."""
    rows = [items, grid]
    epy.sendrecv(rows, 0)
    while True:
        rows[1][0] = [1, 2]
        rows[0][0] = None
        items += "text"
        items.append(epy.bcast(rows < [items], 0) if len(items) < 0 else 2.0**0.3)


def test_the_c_stack_stays_within_its_bound_in_the_simulator():
    with epy.Device("sim") as device:
        chip = device._engine.thread.mailbox.backend.chip
        bottom = core_address(0, shipped().addresses["stack_bottom"])
        device.memory(0)
        paint = b"\xa5" * (STACK_BYTES - 128)  # the sleeping core is using the rest
        chip.write(bottom, paint)
        for spill in (False, True):
            with pytest.raises(MemoryError):
                epy.offload(deepest_paths, target=0, spill=spill)(np.zeros((2, 2)), [1] * 99)
        untouched = len(paint) - len(chip.read(bottom, len(paint)).lstrip(b"\xa5"))
    assert 64 <= untouched < len(paint)
    assert STACK_BYTES - untouched <= static_bound()
