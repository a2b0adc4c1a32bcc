"""Holds our parser against CPython's."""

import ast
import contextlib
import re
import sys
import warnings

from epy.compiler.errors import CompileError
from epy.compiler.source import Source
from epy.compiler.syntax import parse_module

UNSUPPORTED = {"AsyncFor", "AsyncFunctionDef", "AsyncWith", "TryStar", "With"}


def parse(text):
    return parse_module(Source("kernel.py", text))


def cpython_tree(text):
    """CPython's tree, or None if it refuses the text."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            tree = ast.parse(text)
        except (SyntaxError, ValueError):
            return None
    for node in ast.walk(tree):
        if isinstance(node, ast.JoinedStr):  # Some versions leave empty text in an f-string.
            node.values = [part for part in node.values if getattr(part, "value", None) != ""]
    return tree


def positions(tree, text=None):
    """Where each node starts. Given the text, CPython's columns are turned from bytes into characters."""
    found, nodes = [], [tree]
    for node in nodes:
        if hasattr(node, "lineno"):
            column = node.col_offset
            if text is not None:
                column = len(text.split("\n")[node.lineno - 1].encode()[:column].decode())
            found.append((type(node).__name__, node.lineno, column))
        if not isinstance(node, ast.JoinedStr):
            nodes += ast.iter_child_nodes(node)
        elif sys.version_info >= (3, 12):  # Before that, CPython's positions in f-strings are rough.
            nodes += [part.value for part in node.values if isinstance(part, ast.FormattedValue)]
    return found


def assert_same_tree(text):
    expected = cpython_tree(text)
    assert expected is not None, "CPython refuses this text"
    ours = parse(text)
    assert ast.dump(ours) == ast.dump(expected)
    assert positions(ours) == positions(expected, text)


def assert_same_verdict(text):
    """For any text at all: the same tree as CPython's, or a refusal from both."""
    expected = cpython_tree(text)
    if _meets_a_cpython_bug(text):
        with contextlib.suppress(CompileError):
            parse(text)
        return
    try:
        parse(text)
    except CompileError as error:
        assert 1 <= error.lineno <= text.count("\n") + 1
        assert 0 <= error.column <= len(error.text)
        assert not re.search(r"_NEWLINE|_INDENT|_DEDENT|\$END|FSTRING|UNUSED|__ANON", error.message)
        assert expected is None or _refused_on_purpose(expected), error
    else:
        if expected is not None or not _may_be_newer_syntax(text):
            assert_same_tree(text)


def _refused_on_purpose(tree):
    for node in ast.walk(tree):
        if type(node).__name__ in UNSUPPORTED or (hasattr(node, "type_params") and _is_generic(node)):
            return True
        # CPython refuses these too, but after parsing.
        if isinstance(node, ast.arguments | ast.Call):
            children = ast.iter_child_nodes(node)
            names = [
                child.arg for child in children if isinstance(child, ast.arg | ast.keyword) and child.arg
            ]
            if len(set(names)) < len(names):
                return True
    return False


def _is_generic(node):
    return bool(node.type_params) or not isinstance(node, ast.FunctionDef | ast.ClassDef)


def _meets_a_cpython_bug(text):
    """Python 3.12 and early 3.13 mishandle line ends and backslashes in format specs."""
    return (3, 12) <= sys.version_info < (3, 14) and re.search(r"(?is)fr?['\"].*\{.*:.*[\n\\]", text)


def _may_be_newer_syntax(text):
    """We take the syntax of 3.13 on every version: freer f-strings from 3.12, and more stars from 3.11."""
    if sys.version_info < (3, 12) and re.search("(?i)fr?['\"]", text):
        return True
    return sys.version_info < (3, 11) and re.search(r"(?s)\[.*\*|:[\s\\]*\*", text)
