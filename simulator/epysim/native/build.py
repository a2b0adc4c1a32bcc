"""Compiles the engine with Numba. Run as a process of its own, it writes an object file to stdout.

Left to itself, Numba links and optimises a copy of every function into each of its callers, which doubles the
time taken. So each function is compiled alone, and they are linked and optimised once, at the end.
"""

# Numba's extension interface has next to no type annotations.
# mypy: disable-error-code="no-untyped-call"

import enum
import gc
import sys
import types
from typing import Any, get_type_hints

import llvmlite.binding as llvm
import numba
import numpy as np
from numba.core.imputils import lower_builtin
from numba.core.typing.templates import infer_global, make_concrete_template

from epysim.engine.hints import APART, INLINED, rarely
from epysim.engine.scheduler import serve
from epysim.native import references
from epysim.native.loader import ENTRY_POINT, target_machine
from epysim.records import copy_record

# Nothing in the engine allocates or raises, so its code needs neither Numba nor Python in order to run.
OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
NOT_CALLED_FROM_PYTHON: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
VALUE_TYPES: dict[Any, Any] = {
    int: numba.int64,
    bool: numba.boolean,
    float: numba.float64,
    type(None): numba.void,
    tuple[int, int]: numba.types.UniTuple(numba.int64, 2),
}


class Translator:
    """Gives each global that the engine's functions use a form that Numba can compile."""

    def __init__(self) -> None:
        self._done: dict[int, Any] = {id(copy_record): references.copy_record, id(rarely): references.rarely}
        self.compiled: dict[Any, Any] = {}

    def rebind(self, function: Any) -> Any:
        """A copy of `function` that sees translated globals."""
        known = function.__globals__
        for name in function.__code__.co_names:
            if name in known and id(known[name]) not in self._done:
                self._done[id(known[name])] = self._translate(known[name])
        used = {name: self._done[id(known[name])] for name in function.__code__.co_names if name in known}
        return types.FunctionType(function.__code__, {"__name__": known["__name__"], **used})

    def _translate(self, value: Any) -> Any:
        if isinstance(value, types.FunctionType):
            self._compile(value)
        elif isinstance(value, enum.EnumMeta):
            constants = types.ModuleType(value.__name__)
            vars(constants).update({name: int(getattr(value, name)) for name in value.__members__})
            return constants
        elif isinstance(value, enum.IntEnum):
            return int(value)
        elif isinstance(value, tuple):
            return np.array(value, dtype=np.int64)
        return value

    def _compile(self, function: Any) -> None:
        """Compile a function, and have Numba treat a call of it as a call of something linked later."""
        declared = signature(function)
        jit = numba.njit(declared, forceinline=function in INLINED, **NOT_CALLED_FROM_PYTHON, **OPTIONS)
        (result,) = jit(self.rebind(function)).overloads.values()
        self.compiled[function] = result

        def call(context: Any, builder: Any, _: Any, args: Any) -> Any:
            return context.call_internal(builder, result.fndesc, declared, args)

        template = make_concrete_template(function.__name__, function, [declared])
        infer_global(function, numba.types.Function(template))
        lower_builtin(function, *declared.args)(call)


def signature(function: Any) -> Any:
    hints = {
        name: VALUE_TYPES[hint] if hint in VALUE_TYPES else references.RecordPointer(hint)
        for name, hint in get_type_hints(function).items()
    }
    return hints.pop("return")(*hints.values())


def link() -> Any:
    """The whole engine as one LLVM module."""
    translator = Translator()
    entry = numba.cfunc(signature(serve), **OPTIONS)(translator.rebind(serve))
    module = llvm.parse_assembly(entry.inspect_llvm())
    for result in translator.compiled.values():
        module.link_in(llvm.parse_assembly(result.library.get_llvm_str()))
    for function in APART:
        module.get_function(translator.compiled[function].fndesc.llvm_func_name).add_function_attribute(
            "noinline"
        )
    module.get_function(entry.native_name).name = ENTRY_POINT
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name != ENTRY_POINT:
            value.linkage = "internal"
    return module


def build() -> bytes:
    module = link()
    machine = target_machine()
    # The first round shows that nothing raises, so that the second can drop the code that would report it.
    for _ in range(2):
        passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
        passes.getModulePassManager().run(module, passes)
    missing = [f.name for f in module.functions if f.is_declaration and not f.name.startswith("llvm.")]
    if missing:
        raise RuntimeError(f"the engine must stand alone, but it calls {', '.join(missing)}")
    return bytes(machine.emit_object(module))


if __name__ == "__main__":
    gc.disable()  # It would take a tenth of the time, and find little.
    sys.stdout.buffer.write(build())
