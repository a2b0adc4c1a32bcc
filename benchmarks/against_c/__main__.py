"""Simulated cycles of each kernel beside its C twin's. Needs the cross-compiler."""

import sys
from pathlib import Path
from statistics import geometric_mean

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))
import array_kernels
import wide_kernels
from comparison import compare, on_epy
from kernels import cases, dot, matrix_product


def main():
    print("| Kernel | C | Machine code | To C | Bytecode | To C |\n| --- | --- | --- | --- | --- | --- |")
    ratios = []
    for function, arguments, place in cases():
        row, (_, slow) = compare(function, arguments, place), on_epy(function, arguments, native=False)
        ratios.append((row.ratio, slow / row.c))
        print(
            f"| `{row.name}` | {row.c:,} | {row.machine_code:,} | {row.ratio:.2f} | {slow:,} | {slow / row.c:.1f} |"
        )
    fast, slow = map(geometric_mean, zip(*ratios, strict=True))
    print(f"| Geometric mean | | | **{fast:.2f}** | | {slow:.1f} |")
    for function, arguments, place in cases():
        if function in (dot, matrix_product):
            row = compare(function, arguments, place, fastmath=True)
            print(f"| `{row.name}`, fastmath | {row.c:,} | {row.machine_code:,} | {row.ratio:.2f} | | |")
    print("\n| With whole arrays | C | epy | To C |\n| --- | --- | --- | --- |")
    for case in array_kernels.cases(cases()):
        row = compare(*case, reorders=True)
        print(f"| `{row.name}` | {row.c:,} | {row.machine_code:,} | {row.ratio:.2f} |")
    print("\n| With `bits=64` | C | epy | To C |\n| --- | --- | --- | --- |")
    for case in wide_kernels.cases():
        row = wide_kernels.compare(*case)
        print(f"| `{row.name}` | {row.c:,} | {row.machine_code:,} | {row.ratio:.2f} |")


try:
    main()
except pytest.skip.Exception as missing:
    sys.exit(missing.msg)
