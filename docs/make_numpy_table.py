"""Writes the table in numpy.md from what the compiler has."""

import re
from collections import defaultdict
from pathlib import Path

from epy.compiler.frontend.python import expressions, methods, table
from epy.compiler.numpy_rules.ufuncs import UFUNCS
from epy.compiler.stdlib.numpy.random import BY_LENGTHS, OF_GENERATORS, OF_MODULE
from epy.compiler.stdlib.registry import ARRAY_METHODS, IMPLEMENTATIONS

PAGE = Path(__file__).with_name("numpy.md")
_TITLES = {
    "making": "Making and joining",
    "shapes": "Shapes and copies",
    "reductions": "Reductions, rounding and comparing",
    "statistics": "Statistics",
    "products": "Products and differences",
    "linalg": "`np.linalg`",
    "fft": "`np.fft`",
    "signals": "Complex numbers and signals",
    "random": "`np.random`",
    "generators": "`np.random`",
    "sorting": "Sorting and counting",
}


def _title(name: str) -> str:
    if name in UFUNCS:
        return "Ufuncs"
    implementation = (IMPLEMENTATIONS | BY_LENGTHS | OF_MODULE).get(f"numpy.{name}")
    return _TITLES[implementation.__module__.rpartition(".")[2]] if implementation else "Arrays and dtypes"


def with_table(page: str) -> str:
    assert expressions  # importing it has filled in the table of functions
    rows = defaultdict(list, {title: [] for title in ["Ufuncs", "Arrays and dtypes", *_TITLES.values()]})
    for name in (name.removeprefix("numpy.") for name in table.FUNCTIONS if name.startswith("numpy.")):
        if not name.endswith(".outer"):
            rows["Products and differences" if name == "outer" else _title(name)].append(
                name.rpartition(".")[2]
            )
    rows[_TITLES["making"]].append("mgrid")
    rows["Methods of a `Generator`"] = list(OF_GENERATORS)
    rows["Methods"] = [*ARRAY_METHODS, "conj", "conjugate", "copy", "fill", "reshape", "sort", "transpose"]
    rows["Attributes"] = [*methods.ARRAY_ATTRIBUTES, "real", "imag"]
    lines = "".join(f"| {title} | `{' '.join(sorted(names))}` |\n" for title, names in rows.items())
    return re.sub(r"(?m)(^\| Kind \| Names \|\n.*\n)(\|.*\n)*", lambda found: found[1] + lines, page)


if __name__ == "__main__":
    PAGE.write_text(with_table(PAGE.read_text()))
