"""A kernel's specification: what to run and where, apart from the public object through which users call it."""

import functools
import inspect
import numbers
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import FunctionType
from typing import Any

from epy.compiler.bindings import Compilable, Definition, replaceable_parts
from epy.compiler.descriptions import Passing
from epy.compiler.errors import CompileError
from epy.compiler.options import Options
from epy.compiler.source import function_source
from epy.device import Device, placement
from epy.runtime.engine import LaunchRequest
from epy.runtime.preparation import Code
from epy.runtime.work import EVERY_CORE, Placement, Work

Target = int | Iterable[int] | None
_LAUNCH_OPTIONS = ("target", "auto", "timeout", "device")


def checked_timeout(timeout: float | None) -> float | None:
    if timeout is not None and not (isinstance(timeout, numbers.Real) and timeout > 0):
        raise ValueError(f"timeout must be more than 0 seconds, not {timeout!r}")
    return timeout


@dataclass(frozen=True)
class KernelSpec:
    """Specs that `on` derives from one another have the same `code`, and so compile once between them."""

    definition: Definition
    signature: inspect.Signature
    code: Code
    placement: Placement = EVERY_CORE
    timeout: float | None = None
    device: Device | str | None = None  # None for the one that is current at the call
    batch_codes: dict[int, Code] = field(
        default_factory=dict
    )  # the loops of maps, by the arguments in an item

    @classmethod
    def of(cls, function: FunctionType, options: Options) -> "KernelSpec":
        definition = Definition(function, function_source(function), options.overflow == "wrap", options.bits)
        return cls(definition, inspect.signature(function, follow_wrapped=False), Code(definition, options))

    @property
    def name(self) -> str:
        return self.code.name

    @property
    def options(self) -> Options:
        return self.code.options

    def compilations(self) -> int:
        """How often the kernel has been compiled so far, alone or for batches."""
        return sum(code.compilations for code in (self.code, *self.batch_codes.values()))

    def on(
        self, target: Target, auto: int | None, timeout: float | None, device: Device | str | None
    ) -> "KernelSpec":
        """A copy with other launch options. Each that is None stays as it was."""
        return replace(
            self,
            placement=self.placement if target is None and auto is None else placement(target, auto),
            timeout=checked_timeout(timeout) or self.timeout,
            device=self.device if device is None else device,
        )

    def bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """Every parameter's value in a call, in the order of the parameters."""
        try:
            bound = self.signature.bind(*args, **kwargs)
        except TypeError as mismatch:
            options = [
                key for key in kwargs if key in _LAUNCH_OPTIONS and key not in self.signature.parameters
            ]
            hint = f"; write {self.name}.on({options[0]}=...)(...)" if options else ""
            raise TypeError(f"{self.name}(): {mismatch}{hint}") from None
        bound.apply_defaults()
        return bound.arguments

    def request(self, arguments: Mapping[str, Any]) -> LaunchRequest:
        passing = Passing.IN_PLACE if self.options.spread else Passing.BY_RESULT
        return LaunchRequest(self.code, arguments, self.placement, self.timeout, passing)

    def launch(self, arguments: Mapping[str, Any], device: Device) -> Work[list[Any]]:
        try:
            work = device._engine.launch(self.request(arguments))
        except CompileError as error:
            raise error.with_traceback(None) from None  # the compiler's own frames would bury the message
        return work.keeping(device)


class LatestSpec:
    """A function's spec, made anew when its code or defaults are replaced. Kernels that `on` derives share one."""

    def __init__(self, spec: KernelSpec) -> None:
        self.set(spec)

    def set(self, spec: KernelSpec) -> None:
        self._state = spec, replaceable_parts(spec.definition.function)

    def get(self) -> KernelSpec:
        spec, parts = self._state
        present = replaceable_parts(spec.definition.function)
        if len(present) != len(parts) or any(map(operator.is_not, present, parts)):
            self.set(KernelSpec.of(spec.definition.function, spec.options))
        return self._state[0]


class SpecWrapper(Compilable):
    """Stands for a spec's function in kernels that name it. Subclasses say what a call from the host does."""

    def __init__(self, spec: KernelSpec) -> None:
        self._use(spec)

    def _use(self, spec: KernelSpec) -> None:
        functools.update_wrapper(self, spec.definition.function, updated=())
        self._last_spec = spec

    @property
    def _spec(self) -> KernelSpec:
        return self._last_spec

    @property
    def _definition(self) -> Definition:
        return self._spec.definition

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._definition.function(*args, **kwargs)
