"""ePython's decorators, and its variables on the device."""

import dis
import functools
import sys
from collections.abc import Iterable
from types import FrameType, FunctionType
from typing import Any, cast

from epy.compiler.bindings import unwrap
from epy.compiler.frontend.epython import library
from epy.compiler.frontend.epython.script import module_on_disk
from epy.compiler.frontend.epython.statements import DialectStatements
from epy.compiler.ir import Constant, Operand
from epy.compiler.source import Source
from epy.device import core_number, placement
from epy.resident import define_on_device as epy_define_on_device
from epy.runtime.python_engine.capturing import source_of
from epy.runtime.residents import VariableHandle
from epy.runtime.work import Placement
from epython.code import DialectCode
from epython.handles import Handle
from epython.launch import launch
from epython.session import WORLD, current, from_core, to_core

# In a script that was translated from Python 2, this global has the text of each kernel, by its def's line.
KERNEL_TEXTS = "__epython_kernels__"
_GIVEN = Source("<epython>", "import parallel\nimport array\nimport taskfarm")
_Target = int | Iterable[int] | None

# Kernels see each other, and each other's imports, within the module that has them.
_KERNELS = "__epython_defined__"


@functools.lru_cache(maxsize=256)
def _kernel_code(name: str, sources: tuple[Source, ...], _variables: frozenset[str]) -> DialectCode:
    return DialectCode(
        [_GIVEN, *sources],
        module_on_disk,
        WORLD,
        lambda builder, arguments: builder.call_named(name, arguments),
    )


@functools.lru_cache(maxsize=256)
def _copying_code(name: str) -> DialectCode:
    def copy(builder: DialectStatements, arguments: list[Operand]) -> Operand:
        variable = builder.variable(name)
        assert variable
        builder.move_last(variable, builder.call_library(library.copied_in, variable, *arguments))
        return Constant(None)

    return DialectCode([Source(f"<copy to {name}>", "")], module_on_disk, WORLD, copy)


def _issue(code: DialectCode, values: Iterable[Any], cores: Placement, is_async: bool) -> Any:
    device, session = current()
    arguments = {str(n): to_core(value, f"argument {n}") for n, value in enumerate(values, 1)}
    handle = Handle(launch(device, session.office, code, arguments, cores), session.office)
    session.handles.append(handle)
    return handle if is_async else handle.wait()


def _source(function: FunctionType) -> Source:
    texts: dict[tuple[str, int], Source] = function.__globals__.get(KERNEL_TEXTS, {})
    return texts.get((function.__name__, function.__code__.co_firstlineno)) or source_of(function)


def _is_async(given: bool, others: dict[str, Any]) -> bool:
    """`async` can still be passed as **{"async": True}."""
    chosen = bool(others.pop("async", given))
    if others:
        raise TypeError(
            f"unexpected keyword argument {next(iter(others))!r}; a kernel's own arguments go by position"
        )
    return chosen


def offload(
    function: Any = None,
    async_: bool = False,
    target: _Target = None,
    auto: int | None = None,
    all: bool = True,
    device: int = 0,
    **others: Any,
) -> Any:
    """Makes a kernel of a function in ePython's dialect. A call may give `async_`, `target`, `auto` and `all` anew."""
    async_ = _is_async(async_, others)
    if function is None:
        return functools.partial(offload, async_=async_, target=target, auto=auto, all=all)
    inner = unwrap(function)
    if not isinstance(inner, FunctionType):
        raise TypeError(f"expected a function written in Python, not {type(inner).__name__}")
    _source(inner)  # now, as its file may be edited later
    inner.__globals__.setdefault(_KERNELS, {})[inner.__name__] = inner
    preset = {"auto": auto, "target": target}

    @functools.wraps(function)
    def call(
        *args: Any,
        async_: bool = async_,
        target: _Target = None,
        auto: int | None = None,
        all: bool = all,
        **others: Any,
    ) -> Any:
        chosen: dict[str, Any] = (
            preset if auto is None and target is None else {"auto": auto, "target": target}
        )
        if chosen["auto"] is None and chosen["target"] is None and not all:
            raise ValueError("with all=False, give the kernel a target or auto")
        cores = placement(None, chosen["auto"]) if chosen["auto"] is not None else placement(chosen["target"])
        own = unwrap(call)  # a reloader may have replaced it
        siblings = [other for name, other in own.__globals__[_KERNELS].items() if name != own.__name__]
        code = _kernel_code(
            own.__code__.co_name, tuple(map(_source, [*siblings, own])), current()[1].variables
        )
        return _issue(code, args, cores, _is_async(async_, others))

    return call


def offload_single(function: Any = None, device: int = 0) -> Any:
    """Makes an asynchronous kernel that runs on one idle core."""
    return offload(function, async_=True, auto=1)


def offload_multiple(function: Any = None, cores: int | None = None, device: int = 0) -> Any:
    """Makes an asynchronous kernel that runs on that many idle cores."""
    if cores is None:
        raise TypeError("offload_multiple needs the number of cores: @offload_multiple(cores=4)")
    return offload(function, async_=True, auto=cores)


def _argument_name(caller: FrameType) -> str:
    earlier = [step for step in dis.get_instructions(caller.f_code) if step.offset < caller.f_lasti]
    last = next(
        step for step in reversed(earlier) if not step.opname.startswith(("PRECALL", "CALL", "EXTENDED"))
    )
    name = last.argval[-1] if isinstance(last.argval, tuple) and "FAST" in last.opname else last.argval
    if not any(kind in last.opname for kind in ("LOAD_NAME", "LOAD_GLOBAL", "LOAD_FAST", "LOAD_DEREF")):
        raise TypeError("define_on_device() takes a variable by itself, whose name the kernels will use")
    return str(name)


def define_on_device(variable: Any, /) -> None:
    """Gives every core a global with this variable's name and present value."""
    name, value = _argument_name(sys._getframe(1)).lower(), to_core(variable, "the value")
    device, session = current()
    with session.office.host_waiting():
        epy_define_on_device(name, None, device=device)
    session.variables |= {name}
    if value is not None:
        copy_to_device(name, value)


def _defined(name: str) -> str:
    if not isinstance(name, str):
        raise TypeError(f"expected the name of a variable on the device, not {type(name).__name__}")
    if name.lower() not in current()[1].variables:
        raise NameError(f"'{name}' is not defined on the device; call define_on_device({name}) first")
    return name.lower()


def copy_to_device(var: str, data: Any, target: _Target = None, async_: bool = False, **others: Any) -> Any:
    return _issue(_copying_code(_defined(var)), [data], placement(target), _is_async(async_, others))


def copy_from_device(var: str, target: _Target = None, async_: bool = False, **others: Any) -> Any:
    device, session = current()
    is_async = _is_async(async_, others)
    work = device._engine.fetch(VariableHandle(_defined(var)), placement(target)).keeping(device)
    handle = Handle(work, session.office, from_core)
    return handle if is_async else handle.wait()


def waitAll(*handles: Handle) -> list[list[Any]]:
    return [handle.wait() for handle in handles]


def _latest_on(core: int) -> Handle:
    number = core_number(core)
    for handle in reversed(list(current()[1].handles)):
        if number in handle._placed():
            return cast(Handle, handle)
    raise ValueError(f"no recent kernel was launched on core {core}")


def waitForKernelCompletion(pid: Handle | int) -> Any:
    """A handle's results, or the result of a core's latest kernel."""
    return pid.wait() if isinstance(pid, Handle) else _latest_on(pid)._result_of(pid)


def testKernelCompletion(pid: Handle | int) -> bool:
    return pid.test() if isinstance(pid, Handle) else pid in _latest_on(pid)._returned()
