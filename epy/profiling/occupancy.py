"""What fills a core's 32 KB at one moment."""

from dataclasses import dataclass, replace

from epy.machine.protocol import CORE_BYTES, PROGRAM_RESERVE

MOST_NAMES = 8


@dataclass(frozen=True, slots=True)
class Occupancy:
    """What fills a core, in bytes, each counted once. Garbage counts as free."""

    vm: int
    code: int  # the kernel's, or the room that is always kept for one
    stack: int  # the VM's own
    recursion: int
    variables: dict[str, int]  # the largest resident ones
    other_variables: int
    locals: dict[str, int]  # the largest of a running kernel's
    temporaries: int  # the rest of its data

    @property
    def data(self) -> int:
        named = sum(self.variables.values()) + sum(self.locals.values())
        return self.recursion + named + self.other_variables + self.temporaries

    @property
    def used(self) -> int:
        return self.vm + self.code + self.stack + self.data

    @property
    def free(self) -> int:
        return max(CORE_BYTES - self.used, 0)

    def at_rest(self) -> "Occupancy":
        """What is left once the kernel has ended."""
        return replace(self, code=PROGRAM_RESERVE, recursion=0, locals={}, temporaries=0)


def largest(sizes: dict[str, int]) -> tuple[dict[str, int], int]:
    """The sizes that are large enough to name, and the sum of the rest."""
    kept = set(sorted(sizes, key=sizes.__getitem__)[-MOST_NAMES:])
    named = {name: size for name, size in sizes.items() if size and name in kept}
    return named, sum(sizes.values()) - sum(named.values())
