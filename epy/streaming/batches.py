"""Several calls in one launch, and how many.

Only a kernel that leaves no trace is batched. So a batch that fails is simply run again a call at a time, and
every error comes from a launch of the kernel itself.
"""

from __future__ import annotations

import inspect
import math
from collections.abc import Iterable
from types import FunctionType
from typing import Any

from epy.compiler.ir import Place
from epy.machine.protocol import CLOCK_HZ
from epy.runtime.preparation import Code, Prepared
from epy.runtime.text_kernels import function_from_text
from epy.spec import KernelSpec, SpecWrapper

BATCH_BYTES = 4096  # of items, which leaves most of a core to the kernel
# A batch lasts long enough to hide what a launch costs, and is short beside the map so far, so that the cores
# end together.
_SHORTEST_SECONDS = 500_000 / CLOCK_HZ
_LONGEST_SECONDS = 0.05
_SHARE_OF_THE_MAP = 1 / 32
_GROWTH = 4


class Unbatchable(Exception):
    pass


def is_repeatable(prepared: Prepared, fixed: Iterable[str]) -> bool:
    """`fixed` are the arguments that every call gets."""
    footprint = prepared.linked.program.footprint
    return not footprint.leaves_traces and footprint.written_arguments.isdisjoint(fixed)


class BatchCode(Code):
    """Launcher a kernel in a loop. It takes a list for each of the first `arity` parameters, then the others."""

    def __init__(self, spec: KernelSpec, arity: int) -> None:
        own = list(spec.signature.parameters.values())
        self.parameters = [f"given{position}" for position in range(len(own))]
        self._fixed = self.parameters[arity:]
        arguments = [f"{name}[i]" for name in self.parameters[:arity]] + [
            f"{parameter.name}={name}" if parameter.kind is inspect.Parameter.KEYWORD_ONLY else name
            for parameter, name in zip(own[arity:], self._fixed, strict=True)
        ]
        text = (
            f"def batch({', '.join(self.parameters)}):\n"
            f"    return [kernel({', '.join(arguments)}) for i in range(len(given0))]"
        )
        loop = function_from_text(text, {"kernel": SpecWrapper(spec)})
        loop.__name__ = spec.name
        assert isinstance(loop, FunctionType)
        super().__init__(KernelSpec.of(loop, spec.options).definition, spec.options)

    def prepare(self, *args: Any, **kwargs: Any) -> Prepared:
        prepared = super().prepare(*args, **kwargs)
        if not is_repeatable(prepared, self._fixed):
            raise Unbatchable
        return prepared

    def _warn(self, message: str, place: Place) -> None:
        """The first call of a map runs alone, and has said it."""


def batch_code(spec: KernelSpec, arity: int) -> BatchCode:
    if arity not in spec.batch_codes:
        spec.batch_codes[arity] = BatchCode(spec, arity)
    code = spec.batch_codes[arity]
    assert isinstance(code, BatchCode)
    return code


class BatchSize:
    def __init__(self, cores: int) -> None:
        self.count = 1
        self._ceiling = math.inf  # lowered by failures, and recovers slowly
        self._has_given_up = False
        self._cores = cores
        self._seconds = 0.0

    def note_success(self, count: int, size: int, seconds: float, largest: int) -> None:
        """`count` calls, whose items took `size` bytes, ran for that long. The next may be `largest` at most."""
        if self._has_given_up:
            return
        self._seconds += seconds
        wanted = min(
            max(self._seconds / self._cores * _SHARE_OF_THE_MAP, _SHORTEST_SECONDS), _LONGEST_SECONDS
        )
        by_time = count * wanted / seconds if seconds else largest
        self.count = max(
            int(min(by_time, count * BATCH_BYTES / size, self.count * _GROWTH, self._ceiling, largest)), 1
        )
        self._ceiling += 1 / self._cores

    def note_failure(self, count: int) -> None:
        self._ceiling = max(min(self._ceiling, count / 2), 1)
        self.count = min(self.count, int(self._ceiling))

    def give_up(self) -> None:
        self.count, self._has_given_up = 1, True
