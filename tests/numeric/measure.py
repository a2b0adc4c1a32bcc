"""Rewrite the table in docs/math.md. Run `python -m numeric.measure` in tests/."""

import re

import numpy as np
from numeric import builds, chip, references, workloads

PAGE = builds.HERE.parent.parent / "docs/math.md"
HEADING = [
    "| Routine | Largest error, ULP | Simulated cycles | Bytes |",
    "| --- | ---: | ---: | ---: |",
]


def largest_error(name):
    if name not in references.APPROXIMATE:
        return "exact"
    arguments = references.arguments(name, 2_000_000)
    errors = [references.worst_error(builds.host(doubted), name, arguments)[0] for doubted in (False, True)]
    return f"{np.ceil(10 * max(errors)) / 10:.1f}"


def row(name):
    build = chip.build()
    cycles = build.run(name, *workloads.typical(name)).cycles.mean()
    return f"| `{name}` | {largest_error(name)} | {cycles:,.0f} | {build.bytes_needed(name):,} |"


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        table = "\n".join([*HEADING, *map(row, chip.ROUTINES)]) + "\n"
    PAGE.write_text(re.sub(r"(^\|.*\n)+", table, PAGE.read_text(), count=1, flags=re.MULTILINE))
