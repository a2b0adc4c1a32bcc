"""The files of `epython -o`. They hold the checked sources, not bytecode, so that every later release runs them."""

import hashlib
import json
import os
from typing import Any

from epy.compiler.source import Source

_MAGIC = b"epython program "
_VERSION = 1


def save(path: str, main: Source, modules: dict[str, Source]) -> None:
    def entry(source: Source) -> dict[str, str]:
        return {"filename": source.filename, "text": source.text}

    body = json.dumps(
        {"main": entry(main), "modules": {name: entry(module) for name, module in modules.items()}}
    ).encode()
    for source in (main, *modules.values()):
        if (
            os.path.exists(path)
            and os.path.exists(source.filename)
            and os.path.samefile(path, source.filename)
        ):
            raise ValueError(f"{path} is part of the program; give -o another name")
    with open(path, "wb") as file:
        file.write(_MAGIC + f"{_VERSION} {hashlib.sha256(body).hexdigest()}\n".encode() + body)


def load(path: str) -> tuple[Source, dict[str, Source]]:
    with open(path, "rb") as file:
        if file.read(len(_MAGIC)) != _MAGIC:
            raise ValueError(f"{path} was not written by this epython's -o; compile its source again")
        heading, body = file.readline().split(), file.read()
    if heading and heading[0].isdigit() and int(heading[0][:9]) > _VERSION:
        raise ValueError(f"{path} is in format {heading[0].decode()}, which needs a newer epy")
    damaged = ValueError(f"{path} is damaged; compile its source again")
    if heading != [str(_VERSION).encode(), hashlib.sha256(body).hexdigest().encode()]:
        raise damaged

    def source(entry: Any) -> Source:
        return Source(str(entry["filename"]), str(entry["text"]))

    try:
        program = json.loads(body)
        return source(program["main"]), {name: source(entry) for name, entry in program["modules"].items()}
    except (ValueError, LookupError, TypeError, AttributeError):
        raise damaged from None
