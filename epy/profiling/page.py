"""A profile as one HTML page, which needs no other file and no network."""

import base64
import hashlib
import html
import json
from pathlib import Path
from string import Template

from epy.profiling.document import Document

_FOLDER = Path(__file__).with_name("web")
_SCRIPTS = (
    "drawing",
    "tips",
    "chip",
    "timeline",
    "navigation",
    "source",
    "memory",
    "traffic",
    "tables",
    "main",
)


def _part(name: str) -> str:
    return (_FOLDER / name).read_text(encoding="utf-8")


def _packed(document: Document) -> Document:
    """Messages are most of a profile, so the page gets their keys only once."""
    keys = next((list(core["messages"][0]) for core in document["cores"] if core["messages"]), [])
    cores = [
        core | {"messages": [[item[key] for key in keys] for item in core["messages"]]}
        for core in document["cores"]
    ]
    return document | {"cores": cores, "message_keys": keys}


def page(document: Document) -> str:
    """The profile as HTML. Users' text goes in only as JSON, and the script makes only text nodes of it."""
    script = "\n".join(_part(f"{name}.js") for name in _SCRIPTS)
    return Template(_part("page.html")).substitute(
        style=_part("page.css"),
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=json.dumps(_packed(document), separators=(",", ":")).replace("<", "\\u003c"),
    )


def framed(document: Document) -> str:
    """The page in an iframe, which keeps it apart from a notebook's own styles and scripts."""
    return (
        '<iframe title="epy profile" sandbox="allow-scripts" style="width:100%;height:820px;border:0" '
        f'srcdoc="{html.escape(page(document))}"></iframe>'
    )
