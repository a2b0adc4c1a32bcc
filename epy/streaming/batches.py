"""Several calls in one launch, and how many.

Only a kernel without side effects is batched. So a batch that fails is simply run again a call at a time, and
every error comes from a launch of the kernel itself.
"""

import inspect
import math
from types import FunctionType

from epy.machine.protocol import CLOCK_HZ
from epy.runtime.preparation import Code
from epy.runtime.text_kernels import function_from_text
from epy.spec import KernelSpec, SpecWrapper

BATCH_BYTES = 4096  # of items, which leaves most of a core to the kernel
# A batch lasts long enough to hide what a launch costs, and is short beside the map so far, so that the cores
# end together.
_SHORTEST_SECONDS = 500_000 / CLOCK_HZ
_LONGEST_SECONDS = 0.05
_SHARE_OF_THE_MAP = 1 / 32
_GROWTH = 4


def batch_code(spec: KernelSpec, arity: int) -> Code:
    """Calls a kernel in a loop. It has the kernel's parameters, and takes a list for each of the first `arity`."""
    if arity not in spec.batch_codes:
        own = list(spec.signature.parameters.values())
        names = [batch_parameter(position) for position in range(len(own))]
        arguments = [f"{name}[i]" for name in names[:arity]] + [
            f"{parameter.name}={name}" if parameter.kind is inspect.Parameter.KEYWORD_ONLY else name
            for parameter, name in zip(own[arity:], names[arity:], strict=True)
        ]
        text = (
            f"def batch({', '.join(names)}):\n"
            f"    return [kernel({', '.join(arguments)}) for i in range(len({names[0]}))]"
        )
        loop = function_from_text(text, {"__name__": __name__, "kernel": SpecWrapper(spec)})
        assert isinstance(loop, FunctionType)
        loop.__name__ = spec.name
        # The first call of a map runs alone, and has given any warning.
        spec.batch_codes[arity] = Code(
            KernelSpec.of(loop, spec.options).definition, spec.options, warns=False
        )
    return spec.batch_codes[arity]


def batch_parameter(position: int) -> str:
    return f"given{position}"


class BatchSize:
    """How many calls the next batch gets, from how long the earlier ones took."""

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
