"""Compiles the engine with Numba. Run as a process of its own, it writes an object file to stdout."""

import enum
import sys
import types
from typing import Any, get_type_hints

import llvmlite.binding as llvm
import numba
import numpy as np

from epysim import records
from epysim.engine.scheduler import serve
from epysim.native import references
from epysim.native.loader import ENTRY_POINT, target_machine

# Nothing in the engine allocates or raises, so its code needs neither Numba nor Python in order to run.
OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
NOT_CALLED_FROM_PYTHON: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
SCALARS = {int: numba.int64, bool: numba.boolean, float: numba.float64, type(None): numba.void}


class Translator:
    """Gives each global that the engine's functions use a form that Numba can compile."""

    def __init__(self) -> None:
        self._done: dict[int, Any] = {id(records.copy_record): references.copy_record}

    def translate(self, value: Any) -> Any:
        if id(value) not in self._done:
            self._done[id(value)] = self._translate(value)
        return self._done[id(value)]

    def _translate(self, value: Any) -> Any:
        if isinstance(value, types.FunctionType):
            compile_ = numba.njit(signature(value), **NOT_CALLED_FROM_PYTHON, **OPTIONS)
            return compile_(self.rebind(value))
        if isinstance(value, enum.EnumMeta):
            constants = types.ModuleType(value.__name__)
            vars(constants).update({name: int(getattr(value, name)) for name in value.__members__})
            return constants
        if isinstance(value, enum.IntEnum):
            return int(value)
        return np.array(value, dtype=np.int64) if isinstance(value, tuple) else value

    def rebind(self, function: Any) -> Any:
        """A copy of `function` that sees translated globals."""
        known = function.__globals__
        used = {name: self.translate(known[name]) for name in function.__code__.co_names if name in known}
        return types.FunctionType(function.__code__, {"__name__": known["__name__"], **used})


def signature(function: Any) -> Any:
    hints = {
        name: SCALARS.get(hint) or references.Reference(hint)
        for name, hint in get_type_hints(function).items()
    }
    return hints.pop("return")(*hints.values())


def build() -> bytes:
    entry = numba.cfunc(signature(serve), **OPTIONS)(Translator().rebind(serve))
    module = llvm.parse_assembly(entry.inspect_llvm())
    module.get_function(entry.native_name).name = ENTRY_POINT
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name != ENTRY_POINT:
            value.linkage = "internal"
    machine = target_machine()
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    # The first round shows that nothing raises, so that the second can drop the code that would report it.
    for _ in range(2):
        passes = llvm.create_pass_builder(machine, tuning)
        passes.getModulePassManager().run(module, passes)
    missing = [f.name for f in module.functions if f.is_declaration and not f.name.startswith("llvm.")]
    if missing:
        raise RuntimeError(f"the engine must stand alone, but it calls {', '.join(missing)}")
    return bytes(machine.emit_object(module))


if __name__ == "__main__":
    sys.stdout.buffer.write(build())
