"""Published measurements of real Parallella boards, each repeated on the simulator.

docs/simulator.md names the sources. All figures are in cycles.
"""

import statistics
from collections.abc import Iterator, Sequence
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from epysim import DRAM_BASE, core_address
from simulator.baremetal import Run, compile_c

HERE = Path(__file__).parent
ALL_CORES = range(16)
BUFFER = 0x4100  # 12 KB that copy.c leaves free.
FITTED, CHECK = "fitted", "check"
# What e_dma_copy took for one dword in fabigB's test, less the timer and the reply: 443 - 111.
LIBRARY_DMA_CALL = 332


class Row(NamedTuple):
    name: str
    board: float
    simulated: float
    role: str  # Whether a constant was chosen to match this row.

    @property
    def error(self) -> float:
        return self.simulated / self.board - 1


class Method(IntEnum):
    """As in copy.c."""

    DWORD_LOOP = 0
    WORD_LOOP = 1
    DMA = 2
    INVERT_IN_PLACE = 3


class Copy(NamedTuple):
    method: Method
    source: int
    target: int
    stride: int = 8
    fast_link: bool = False

    def times(self, count: int, cores: Sequence[int] = (0,)) -> list[int]:
        """The cycles that each core takes when all copy `count` items at once, each with DRAM of its own."""
        run = Run(compile_c(HERE / "copy.c"), cores, fast_link=self.fast_link)
        for core in cores:
            for name, address in (("source", self.source), ("target", self.target)):
                start = address + (core << 16 if address == DRAM_BASE else 0)
                run.set_word(name, start + (8 * count if self.stride < 0 else 0), [core])
        for name, value in (("method", self.method), ("stride", self.stride % 2**32), ("count", count)):
            run.set_word(name, value)
        run.finish()
        return [run.word("cycles", core) for core in cores]

    def time(self, count: int) -> int:
        return self.times(count)[0]

    def slopes(self, cores: Sequence[int] = (0,)) -> list[float]:
        """Cycles per item, between copies of 64 and of 256."""
        pairs = zip(self.times(64, cores), self.times(256, cores), strict=True)
        return [(long - short) / 192 for short, long in pairs]


STORES = Copy(Method.DWORD_LOOP, BUFFER, DRAM_BASE)
LOADS = Copy(Method.DWORD_LOOP, DRAM_BASE, BUFFER)
DMA_WRITE = Copy(Method.DMA, BUFFER, DRAM_BASE)
DMA_READ = Copy(Method.DMA, DRAM_BASE, BUFFER)


def dram_from_one_core() -> Iterator[Row]:
    yield Row("DRAM stores, ascending, per dword", 18.2, STORES.slopes()[0], FITTED)
    yield Row("DRAM stores, descending, per dword", 32.0, STORES._replace(stride=-8).slopes()[0], FITTED)
    yield Row("DRAM loads, per dword", 534.5, LOADS.slopes()[0], FITTED)
    yield Row("one DRAM load, beyond one store", 593 - 63, LOADS.time(1) - STORES.time(1), CHECK)
    yield Row("DMA to DRAM, per dword", 19.0, DMA_WRITE.slopes()[0], CHECK)
    yield Row("DMA from DRAM, per dword", 51.2, DMA_READ.slopes()[0], FITTED)


def dram_from_all_cores() -> Iterator[Row]:
    yield Row("16 cores, DRAM loads, per dword", 582, statistics.mean(LOADS.slopes(ALL_CORES)), FITTED)
    for name, copy, figures, role in (
        ("DRAM stores", STORES, (512, 512, 384, 256), CHECK),
        ("DMA to DRAM", DMA_WRITE, (541, 541, 406, 270), CHECK),
        ("DMA from DRAM", DMA_READ, (546, 435, 455, 318), CHECK),
    ):
        slopes = copy.slopes(ALL_CORES)
        for column, board in enumerate(figures):
            yield Row(f"16 cores, {name}, column {column}", board, statistics.mean(slopes[column::4]), role)


def vendor_bandwidth() -> Iterator[Row]:
    neighbour = core_address(1, BUFFER)
    call = Copy(Method.DMA, BUFFER, neighbour).time(1)
    for name, source, target, board in (
        ("to the next core", BUFFER, neighbour, 2404),
        ("from the next core", neighbour, BUFFER, 9749),
        ("to DRAM, fast link", BUFFER, DRAM_BASE, 9504),
        ("from DRAM, fast link", DRAM_BASE, BUFFER, 30336),
    ):
        cycles = Copy(Method.DMA, source, target, fast_link=True).time(1024)
        yield Row(f"8 KB by DMA {name}", board - LIBRARY_DMA_CALL, cycles - call, FITTED)
    for name, source, target, board, role in (
        ("to the next core", BUFFER, neighbour, 9299, CHECK),
        ("from the next core", neighbour, BUFFER, 40531, FITTED),
        ("to DRAM, fast link", BUFFER, DRAM_BASE, 32782, FITTED),
        ("from DRAM, fast link", DRAM_BASE, BUFFER, 1119132, CHECK),
    ):
        yield Row(
            f"8 KB by words {name}",
            board,
            Copy(Method.WORD_LOOP, source, target, fast_link=True).time(2048),
            role,
        )


def across_the_mesh() -> Iterator[Row]:
    partners = (1, 2, 3, 7, 11, 15)
    for hops, (partner, board) in enumerate(
        zip(partners, (14.5, 15.9, 17.4, 19.1, 20.1, 21.7), strict=True), 1
    ):
        run = Run(compile_c(HERE / "ping_pong.c", "-O0"), [0, partner])
        run.set_word("partner", partner)
        half_trip = run.finish().word("cycles") / 100 / 2
        yield Row(f"flag ping-pong, one way, hops: {hops}", board, half_trip, FITTED if hops == 1 else CHECK)
    near, far = (Copy(Method.WORD_LOOP, core_address(core, BUFFER), BUFFER).time(64) for core in (1, 15))
    yield Row("a remote load, for each further hop", 3, (far - near) / 64 / 5, CHECK)
    corner = Copy(Method.DMA, BUFFER, core_address(15, BUFFER))
    for size, board in ((512, 657), (2048, 1199), (4096, 2066), (8192, 3794), (12288, 5414)):
        cycles = corner.time(size // 8) - corner.time(1)
        yield Row(f"DMA corner to corner, {size} bytes, beyond 8", board - 443, cycles, FITTED)


def whole_programs() -> Iterator[Row]:
    invert = Copy(Method.INVERT_IN_PLACE, BUFFER, DRAM_BASE, fast_link=True)
    yield Row(
        "16 cores invert 1,024 words in DRAM, fast link", 703903, max(invert.times(1024, ALL_CORES)), FITTED
    )

    times = []
    for in_hardware in (0, 1):
        run = Run(compile_c(HERE / "loops.c"))
        run.set_word("in_hardware", in_hardware)
        times.append(run.finish().word("cycles"))
    yield Row("saved by a hardware loop, per lap", 5, (times[0] - times[1]) / 500, CHECK)

    filtered = Run(compile_c(HERE / "filter.c")).finish()
    yield Row("FIR filter, code and data in DRAM", 565000, filtered.chip.cycle, FITTED)


def rows() -> Iterator[Row]:
    for group in (dram_from_one_core, dram_from_all_cores, vendor_bandwidth, across_the_mesh, whole_programs):
        yield from group()


def table() -> str:
    """The rows in Markdown."""
    lines = ["| Measurement | Board | Simulated | Error | Role |", "| --- | ---: | ---: | ---: | --- |"]
    for row in rows():
        board, simulated = (f"{value:,.{1 if value < 100 else 0}f}" for value in (row.board, row.simulated))
        lines.append(f"| {row.name} | {board} | {simulated} | {round(100 * row.error):+}% | {row.role} |")
    return "\n".join(lines)
