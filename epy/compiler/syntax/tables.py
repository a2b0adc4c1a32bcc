"""LALR parsers, with their tables kept in the user's cache folder: building them takes far longer."""

import contextlib
import hashlib
import io
import sys
import tempfile
from pathlib import Path
from typing import Any

import lark

from epy.cache import cache_folder

_DIGEST_SIZE = hashlib.sha256().digest_size


def load_parser(grammar_file: Path, builder: type[lark.Transformer[Any, Any]]) -> lark.Lark:
    """The parser of a grammar, which calls a `builder()` as it reduces each rule.

    Threads may share the parser, so the builder must keep no state.
    """
    grammar = grammar_file.read_text(encoding="utf-8")
    inputs = (grammar, builder.__module__, builder.__qualname__, lark.__version__, sys.version_info[:2])
    key = hashlib.sha256(repr(inputs).encode()).digest()
    entry = cache_folder() / "grammars" / f"{grammar_file.stem}-{key.hex()[:16]}"
    if tables := _read(entry, key):
        return lark.Lark.load(io.BytesIO(tables))

    parser = lark.Lark(grammar, parser="lalr", lexer="basic", transformer=builder())
    saved = io.BytesIO()
    parser.save(saved)
    with contextlib.suppress(OSError):
        _write(entry, key, saved.getvalue())
    return parser


def _checksum(key: bytes, tables: bytes) -> bytes:
    return hashlib.sha256(key + tables).digest()


def _read(entry: Path, key: bytes) -> bytes | None:
    try:
        data = entry.read_bytes()
    except OSError:
        return None
    checksum, tables = data[:_DIGEST_SIZE], data[_DIGEST_SIZE:]
    return tables if checksum == _checksum(key, tables) else None


def _write(entry: Path, key: bytes, tables: bytes) -> None:
    entry.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=entry.parent) as folder:
        draft = Path(folder, entry.name)
        draft.write_bytes(_checksum(key, tables) + tables)
        draft.replace(entry)
