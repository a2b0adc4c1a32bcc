"""LALR parsers, with their tables kept in the user's cache folder: they take 400 ms to build, and 40 to load.

Lark's own `cache=` has no checksum: of 100 entries with one bit changed, it loaded 15 as other tables.
So an entry is gzipped, and one that is damaged or half written fails gzip's CRC.
"""

import contextlib
import gzip
import hashlib
import io
import sys
import zlib
from pathlib import Path
from typing import Any

import lark

from epy.cache import cache_folder


def load_parser(grammar_file: Path, builder: type[lark.Transformer[Any, Any]]) -> lark.Lark:
    """The parser of a grammar, which calls a `builder()` as it reduces each rule.

    Threads may share the parser, so the builder must keep no state.
    """
    grammar = grammar_file.read_text(encoding="utf-8")
    inputs = (grammar, builder.__module__, builder.__qualname__, lark.__version__, sys.version_info[:2])
    key = hashlib.sha256(repr(inputs).encode()).hexdigest()
    entry = cache_folder() / "grammars" / f"{grammar_file.stem}-{key[:32]}.gz"
    with contextlib.suppress(OSError, EOFError, zlib.error):
        return lark.Lark.load(io.BytesIO(gzip.decompress(entry.read_bytes())))

    parser = lark.Lark(grammar, parser="lalr", lexer="basic", transformer=builder())
    with contextlib.suppress(OSError):
        entry.parent.mkdir(parents=True, exist_ok=True)
        with gzip.open(entry, "wb", compresslevel=1) as file:
            parser.save(file)
    return parser
