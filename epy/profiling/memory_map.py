"""Draws what `device.memory()` reports."""

import html
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from rich.console import Group
from rich.text import Text

from epy.machine.protocol import CORE_BYTES
from epy.profiling.terminal import bar, literal, table

_WIDTH = 48


class MemoryReport(Protocol):
    @property
    def core(self) -> int: ...
    @property
    def free(self) -> int: ...
    @property
    def used(self) -> int: ...
    @property
    def variables(self) -> Mapping[str, int]: ...


class Look(NamedTuple):
    character: str
    colour: str


_SYSTEM = "VM, stack and code"
_OTHERS = "other variables"
_LOOKS = {_SYSTEM: Look("▒", "#8792a5"), _OTHERS: Look("+", "#a08b73"), "free space": Look("·", "#c5ccd6")}
_FOR_NAMES = [
    Look("█", "#3b7dd8"), Look("▓", "#e8833a"), Look("░", "#2fa58a"), Look("#", "#b561c9"), Look("=", "#d9b01c"),
]  # fmt: skip


def _looks(reports: Sequence[MemoryReport]) -> dict[str, Look]:
    """How each part of the map is drawn, in order. The largest variables get a look of their own."""
    totals: Counter[str] = Counter()
    for report in reports:
        totals.update(report.variables)
    named = {name: look for (name, _), look in zip(totals.most_common(), _FOR_NAMES, strict=False)}
    others = {_OTHERS: _LOOKS[_OTHERS]} if len(totals) > len(named) else {}
    return {_SYSTEM: _LOOKS[_SYSTEM], **named, **others, "free space": _LOOKS["free space"]}


def _sizes(report: MemoryReport, looks: dict[str, Look]) -> dict[str, int]:
    others = sum(size for name, size in report.variables.items() if name not in looks)
    fixed = {_SYSTEM: CORE_BYTES - report.used - report.free, _OTHERS: others, "free space": report.free}
    return {name: fixed.get(name, report.variables.get(name, 0)) for name in looks}


def _widths(report: MemoryReport, looks: dict[str, Look]) -> dict[str, int]:
    """Each part's width. Variables that share data add up to more than they take, so they are scaled."""
    listed = max(sum(report.variables.values()), 1)
    return {
        name: size if name in (_SYSTEM, "free space") else size * report.used // listed
        for name, size in _sizes(report, looks).items()
    }


def _legend(reports: Sequence[MemoryReport], looks: dict[str, Look]) -> list[tuple[Look, str]]:
    sizes = _sizes(reports[0], looks)
    return [(look, f"{name} {sizes[name]:,}" if len(reports) == 1 else name) for name, look in looks.items()]


def for_terminal(reports: Sequence[MemoryReport]) -> Group:
    looks, rows = _looks(reports), table(["core", "used", "free", "32 KB"], ["32 KB"])
    for report in reports:
        parts = [(width, *looks[name]) for name, width in _widths(report, looks).items()]
        rows.add_row(str(report.core), f"{report.used:,}", f"{report.free:,}", bar(parts, CORE_BYTES, _WIDTH))
    keys = (Text.assemble(tuple(look), " ", literal(words)) for look, words in _legend(reports, looks))  # type: ignore[arg-type]
    return Group(rows, Text("  ").join(keys))


def for_notebook(reports: Sequence[MemoryReport]) -> str:
    looks, rows = _looks(reports), []
    for report in reports:
        sizes = _sizes(report, looks)
        parts = "".join(
            f'<div title="{html.escape(name)}: {sizes[name]:,} bytes" '
            f'style="flex:{width};background:{looks[name].colour}"></div>'
            for name, width in _widths(report, looks).items()
        )
        rows.append(
            f'<div>core {report.core}</div><div style="display:flex;height:14px">{parts}</div>'
            f'<div style="text-align:right">{report.used:,} used, {report.free:,} free</div>'
        )
    keys = " ".join(
        f'<span style="margin-right:1em"><span style="color:{look.colour}">&#9632;</span> {html.escape(words)}</span>'
        for look, words in _legend(reports, looks)
    )
    grid = (
        "display:grid;grid-template-columns:auto 1fr auto;gap:3px 10px;align-items:center;margin-bottom:6px"
    )
    return f'<div style="font:13px sans-serif;max-width:760px"><div style="{grid}">{"".join(rows)}</div>{keys}</div>'
