"""A profile as tables for a terminal."""

import io
import os
import shutil
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from epy.profiling.document import Document
from epy.profiling.limits import whole_call

MOST_ROWS, MOST_WAITS = 15, 5
_LOAD_WIDTH = 12
# They differ in shape too, for a terminal with no colour.
_KINDS = {
    "computing": ("computing", "█", "blue"),
    "waiting": ("waiting", "░", "yellow"),
    "dram": ("DRAM", "▓", "red"),
    "transfer": ("transfer", "▒", "green"),
}


def literal(text: str, style: str = "") -> Text:
    """A user's words, which must be neither markup nor commands to the terminal."""
    return Text("".join(c if c.isprintable() else repr(c)[1:-1] for c in text.expandtabs(4)), style)


def bar(parts: Iterable[tuple[int, str, str]], whole: int, width: int) -> Text:
    """Each part is a size, a character and a style."""
    drawn, so_far = Text(), 0
    for size, character, style in parts:
        so_far += size
        drawn.append(character * (round(width * so_far / max(whole, 1)) - len(drawn)), style)
    return drawn


def table(headings: Sequence[str], on_the_left: Sequence[str]) -> Table:
    made = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for heading in headings:
        made.add_column(heading, justify="left" if heading in on_the_left else "right", no_wrap=True)
    return made


def plain_text(renderable: Any) -> str:
    console = Console(
        file=io.StringIO(), width=max(shutil.get_terminal_size((120, 0)).columns, 80), force_jupyter=False
    )
    lines = console.render_lines(renderable, pad=False)
    return "\n".join("".join(segment.text for segment in line).rstrip() for line in lines)


def _share(part: int, whole: int) -> str:
    return "-" if not part else f"{part / whole:.1%}" if part * 1000 >= whole else "<0.1%"


def _cores(document: Document) -> Table:
    cores = [core for core in document["cores"] if core["work"]]
    if cores[0]["computing"] is None:
        made, most = table(["core", "cycles", "load"], ["load"]), max(core["cycles"] for core in cores)
        for core in cores:
            made.add_row(
                str(core["core"]),
                f"{core['cycles']:,}",
                bar([(core["cycles"], "█", "blue")], most, _LOAD_WIDTH),
            )
        return made
    headings = [heading for heading, _, _ in _KINDS.values()]
    made = table(["core", "cycles", *headings, "peak bytes", "load"], ["load"])
    most = max(core["cycles"] + core["transfer"] for core in cores)
    for core in cores:
        load = bar(
            ((core[kind], mark, style) for kind, (_, mark, style) in _KINDS.items()), most, _LOAD_WIDTH
        )
        made.add_row(*(f"{core[key]:,}" for key in ("core", "cycles", *_KINDS, "peak_memory")), load)
    made.caption = Text("in cycles:  ") + Text("  ").join(
        Text.assemble((mark, style), f" {name}") for name, mark, style in _KINDS.values()
    )
    made.caption_justify, made.caption_style = "right", "none"
    return made


def _totals(document: Document) -> Table:
    is_chip = document["devices"] != ["python"]
    figures = ["count", *(["cycles", "transfer", "bytes"] if is_chip else [])]
    figures = [figure for figure in figures if document["totals"][0][figure] is not None]
    headings = ["transfer cycles" if figure == "transfer" else figure for figure in figures]
    made = table(["work", "name", *headings], ["work", "name"])
    made.columns[1].max_width = 30
    for total in document["totals"][:MOST_ROWS]:
        made.add_row(total["kind"], literal(total["name"]), *(f"{total[figure]:,}" for figure in figures))
    return _with_remainder(made, len(document["totals"]))


def _lines(document: Document) -> Table:
    lines = [line for source in document["sources"] for line in source["lines"]]
    lines.sort(key=lambda line: -sum(line["cycles"]))
    whole = sum(sum(line["cycles"]) for line in lines)
    made = table(["cycles", "share", "waiting", "DRAM", "line"], ["line"])
    made.columns[-1].no_wrap = False  # so that this is the column that gives way in a narrow terminal
    shown = lines[:MOST_ROWS]
    places = [literal(f"{os.path.basename(line['filename'])}:{line['lineno']}", "cyan") for line in shown]
    for line, place in zip(shown, places, strict=True):
        cycles, waiting, dram = (sum(line[key]) for key in ("cycles", "waiting", "dram"))
        gap = " " * (max(map(len, places)) - len(place) + 2)
        text = Text.assemble(place, gap, literal(line["text"].strip()), no_wrap=True, overflow="ellipsis")
        made.add_row(
            f"{cycles:,}", _share(cycles, whole), _share(waiting, cycles), _share(dram, cycles), text
        )
    return _with_remainder(made, len(lines))


def _plan(document: Document, plan: dict[str, Any]) -> list[RenderableType]:
    """With the bytes that each line moved, where those are known."""
    ran = {(own["filename"], own["lineno"]): own for source in document["sources"] for own in source["lines"]}
    made = table(["DRAM bytes", "mesh bytes", "line", "plan"], ["line", "plan"])
    made.columns[-1].no_wrap = False
    for line in plan["lines"]:
        figures = ran.pop((line["filename"], line["lineno"]), None)
        moved = [f"{sum(figures[key]):,}" if figures else "" for key in ("dram_bytes", "mesh_bytes")]
        place = f"{os.path.basename(line['filename'])}:{line['lineno']}"
        made.add_row(*moved, literal(place, "cyan"), literal(line["plan"]))
    return ["", literal(f"The plan of {plan['name']}()", "bold"), *map(literal, plan["arrays"]), made]


def _waits(document: Document) -> Table:
    waits: Counter[tuple[str, str]] = Counter()
    for wait in (wait for core in document["cores"] for wait in core["waits"]):
        cause = wait["waited_for"]
        words = f"core {cause['core']} at {cause['place']}" if cause else "an unknown core"
        waits[wait["place"], words] += wait["cycles"]
    made = table(["cycles", "waiting at", "for"], ["waiting at", "for"])
    for (place, words), cycles in waits.most_common(MOST_WAITS):
        made.add_row(f"{cycles:,}", literal(place, "cyan"), literal(words))
    return _with_remainder(made, len(waits))


def _with_remainder(made: Table, rows: int) -> Table:
    if rows > made.row_count:
        made.caption, made.caption_justify = f"and {rows - made.row_count:,} more", "left"
    return made


def _whole_call(document: Document) -> list[Text]:
    busiest = max(core["cycles"] for core in document["cores"])
    lines = [Text(whole_call(document["duration"], busiest, document["devices"] == ["sim"]), "bold")]
    if copies := document["host_copies"]:
        lines.append(
            Text(f"A board's host would take about {copies:,} more for its own copies to and from DRAM.")
        )
    return lines


def tables(document: Document) -> Group:
    parts: list[RenderableType] = [Text(note) for note in document["notes"]]
    if document["limit"]:
        parts.insert(0, literal(document["limit"], "bold"))
    if document["devices"] != ["python"] and any(core["work"] for core in document["cores"]):
        parts = [*_whole_call(document), *parts, "", _cores(document)]
    if document["totals"]:
        parts += ["", _totals(document)]
    if document["sources"]:
        parts += ["", _lines(document)]
    for plan in document["plans"]:
        parts += _plan(document, plan)
    if any(core["waits"] for core in document["cores"]):
        parts += ["", _waits(document)]
    return Group(*parts)
