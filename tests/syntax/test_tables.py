import gzip
import logging
from pathlib import Path

import lark
import pytest

from epy.compiler import syntax
from epy.compiler.syntax.tables import load_parser


class Counter(lark.Transformer):
    def start(self, tokens):
        return len(tokens)


@pytest.fixture
def grammar(tmp_path, monkeypatch):
    monkeypatch.setenv("EPY_CACHE_DIR", str(tmp_path / "cache"))
    path = tmp_path / "letters.lark"
    path.write_text('!start: "a"+')
    return path


def cached_files(grammar):
    return [path for path in (grammar.parent / "cache").rglob("*") if path.is_file()]


def with_other_tables(entry):
    """Still a good pickle, so only the checksum can tell."""
    return gzip.compress(gzip.decompress(entry).replace(b"start", b"stork"))[:-8] + entry[-8:]


def test_the_second_load_builds_nothing(grammar, monkeypatch):
    assert load_parser(grammar, Counter).parse("aa") == 2
    monkeypatch.setattr(lark.Lark, "__init__", None)
    assert load_parser(grammar, Counter).parse("aaa") == 3


def test_a_changed_grammar_is_a_miss(grammar):
    load_parser(grammar, Counter)
    grammar.write_text('!start: "b"+')
    assert load_parser(grammar, Counter).parse("bb") == 2


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-9], lambda data: data + b"more", with_other_tables],
    ids=["empty", "cut short", "longer", "changed"],
)
def test_a_damaged_entry_is_a_miss_and_is_replaced(grammar, damage, monkeypatch):
    load_parser(grammar, Counter)
    [entry] = cached_files(grammar)
    entry.write_bytes(damage(entry.read_bytes()))
    assert load_parser(grammar, Counter).parse("aa") == 2
    monkeypatch.setattr(lark.Lark, "__init__", None)
    assert load_parser(grammar, Counter).parse("aa") == 2
    assert cached_files(grammar) == [entry]


def test_an_unwritable_cache_is_a_miss(grammar):
    (grammar.parent / "cache").write_text("a file, where the folder should be")
    assert load_parser(grammar, Counter).parse("aa") == 2


def test_the_python_grammar_has_no_conflicts(caplog):
    text = Path(syntax.__file__).with_name("python.lark").read_text()
    with caplog.at_level(logging.WARNING, logger="lark"):
        lark.Lark(text, parser="lalr", lexer="basic", debug=True)
    assert caplog.messages == []
