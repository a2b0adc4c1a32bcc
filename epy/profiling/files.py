"""Writes a profile in the form that a file's name asks for."""

import json
import os
from collections.abc import Callable
from pathlib import Path

from epy.profiling.document import Document, completed
from epy.profiling.page import page
from epy.profiling.terminal import plain_text, tables
from epy.profiling.trace import trace_events

Writer = Callable[[Document], str]
_WRITERS: dict[str, Writer] = {
    ".html": page,
    ".trace.json": lambda document: json.dumps(trace_events(document), separators=(",", ":")),
    ".json": lambda document: json.dumps(document, separators=(",", ":")),
    ".txt": lambda document: plain_text(tables(document)),
}


def writer_for(path: str | os.PathLike[str]) -> Writer:
    name = "." + Path(path).name.lower()  # so that plain "trace.json" is a trace too
    for ending, writer in _WRITERS.items():
        if name.endswith(ending):
            return writer
    raise ValueError(f"the name {os.fspath(path)!r} must end in one of {', '.join(_WRITERS)}")


def save(document: Document, path: str | os.PathLike[str]) -> None:
    Path(path).write_text(writer_for(path)(completed(document)) + "\n", encoding="utf-8", errors="replace")
