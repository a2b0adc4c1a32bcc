"""Finds the source text of functions, files and strings."""

import __future__

import ast
import contextlib
import importlib.util
import inspect
import itertools
import linecache
import os
import re
import sys
import threading
import warnings
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib.machinery import SourceFileLoader
from types import CodeType, FunctionType
from typing import Any

from epy.compiler.errors import CompileError

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_PASS_TEXT = 'pass the source as text: offload("def f(): ...")'
_text_numbers = itertools.count(1)
_warnings_lock = threading.Lock()
_LONG_TEXT = 20_000  # characters
_FAR_LINE = 1 << 28  # Beyond the end of any file.


@dataclass(frozen=True)
class Source:
    """Lines of a file, from `first_line` on. Every line end in `text` is a plain newline."""

    filename: str
    text: str
    first_line: int = 1

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")

    def line(self, lineno: int) -> str:
        """The file's line `lineno` without its newline, or "" if the text does not hold it."""
        index = lineno - self.first_line
        return self._lines[index] if 0 <= index < len(self._lines) else ""

    def error(self, message: str, node: ast.AST) -> CompileError:
        """An error with its caret at `node`."""
        lineno = getattr(node, "lineno", self.first_line)
        return CompileError(message, self.filename, lineno, getattr(node, "col_offset", 0), self.line(lineno))


def file_source(path: str | os.PathLike[str]) -> Source:
    """A whole file, decoded as CPython decodes it."""
    with open(path, "rb") as file:
        return _decode(os.fspath(path), file.read())


def text_source(text: str) -> Source:
    """Source given as a string, without its common indentation. Tracebacks and pdb can show its lines."""
    lines = _plain_newlines(text.removeprefix("\ufeff")).split("\n")
    code_lines = [line for line in lines if line.strip() and not line.lstrip().startswith("#")]
    margin = min((line.removesuffix(line.lstrip(" \t")) for line in code_lines), key=len, default="")
    if all(line.startswith(margin) for line in code_lines):
        lines = [line.removeprefix(margin) for line in lines]
    text = "\n".join(lines)
    filename = f"<kernel text {next(_text_numbers)}>"
    # An entry with no modification time is one that linecache never drops as stale.
    linecache.cache[filename] = (len(text), None, [line + "\n" for line in lines], filename)
    return Source(filename, text)


@contextlib.contextmanager
def without_warnings() -> Iterator[None]:
    """For having CPython compile a text. The filters are global, so threads take turns."""
    with _warnings_lock, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def top_level_defs(source: Source) -> list[str]:
    """Their names, in a text that CPython has already compiled, and shown its warnings about."""
    with without_warnings():
        return [node.name for node in _cpython_tree(source.text).body if isinstance(node, ast.FunctionDef)]


_given: weakref.WeakKeyDictionary[FunctionType, tuple[CodeType, Source]] = weakref.WeakKeyDictionary()


def give_source(function: FunctionType, source: Source) -> None:
    """For a function that was made from that source, whose file may be on another machine."""
    _given[function] = function.__code__, source


def function_source(function: Callable[..., Any]) -> Source:
    """The text of one def, without its decorators and with its indentation, or of one lambda.

    A text counts only if it compiles to the function's own code. Defaults and annotations are not part of
    that code, so their values must come from the function and not from this text.
    """
    if not isinstance(function, FunctionType):
        raise TypeError(f"expected a function written in Python, not {type(function).__name__}")
    code = function.__code__
    if function in _given and _given[function][0] is code:
        return _given[function][1]
    has_text = False
    for source in _places_to_look(function):
        has_text = True
        try:
            with without_warnings():  # CPython has already shown any about this text.
                definition = _find_definition(function, source.text)
        except (SyntaxError, ValueError, MemoryError):  # Each is a way for CPython to refuse a text.
            continue
        except RecursionError:
            message = "an expression in this file is nested too deeply; split it into shorter statements"
            raise CompileError(message, source.filename, code.co_firstlineno) from None
        if definition:
            return _cut(source, definition)
    if has_text and code.co_filename != "<string>":
        message = (
            f"the source of {code.co_name} no longer matches the function: it was edited after the function "
            f"was defined, or a tool rewrote the function. Restart or reload the module, or {_PASS_TEXT}"
        )
    else:
        message = (
            f"Python kept no source for {code.co_name}, as happens with exec, standard input and the prompt "
            f"before Python 3.13. Define it in a file, or {_PASS_TEXT}"
        )
    raise CompileError(message, code.co_filename, code.co_firstlineno)


def _places_to_look(function: FunctionType) -> Iterator[Source]:
    filename = function.__code__.co_filename
    if filename == "<string>":
        # The command of `python -c` is an argument of its own, or is joined to the option.
        for argument in sys.orig_argv[1:]:
            yield Source(filename, _plain_newlines(re.sub(r"\A-[a-zA-Z]*?c", "", argument)))
    elif not filename.startswith("<"):
        # Bytecode that pytest cached still names the old path after its folder has moved.
        for path in dict.fromkeys([filename, str(function.__globals__.get("__file__") or filename)]):
            with contextlib.suppress(OSError, ImportError, CompileError):
                yield _decode(path, _read(path, function.__globals__.get("__loader__")))
    # Notebooks, doctest and text_source keep their lines here. So may a file, from before it was edited.
    with contextlib.suppress(SyntaxError, ValueError):
        if lines := linecache.getlines(filename, function.__globals__):
            yield Source(filename, _plain_newlines("".join(lines)))
    # From Python 3.13 the prompt keeps its input, where only inspect can reach it.
    if filename.startswith("<") and sys.version_info >= (3, 13):
        with contextlib.suppress(OSError):
            yield Source(filename, _plain_newlines("".join(inspect.findsource(function)[0])))


def _read(filename: str, loader: Any) -> bytes:
    if os.path.isfile(filename):
        with open(filename, "rb") as file:
            return file.read()
    if os.path.exists(filename) or not hasattr(loader, "get_data"):  # Reading a pipe could wait for ever.
        raise FileNotFoundError(filename)
    return bytes(loader.get_data(filename))


def _cut(source: Source, definition: Definition) -> Source:
    lines = [source.line(number) for number in range(definition.lineno, (definition.end_lineno or 0) + 1)]
    # CPython's columns count bytes of UTF-8.
    last = lines[-1].encode()
    end = definition.end_col_offset
    if isinstance(definition, ast.Lambda) or (last.endswith(b"\\") and b"#" not in last[end:]):
        lines[-1] = last[:end].decode()
    if not isinstance(definition, ast.Lambda):
        return Source(source.filename, "\n".join(lines) + "\n", definition.lineno)

    column = len(lines[0].encode()[: definition.col_offset].decode())
    text = " " * column + "\n".join(lines)[column:]
    if len(lines) == 1:
        return Source(source.filename, text + "\n", definition.lineno)
    # Brackets held these lines together in the file. New ones must leave every line and column in place.
    if column:
        return Source(source.filename, f"{text[: column - 1]}({text[column:]})\n", definition.lineno)
    return Source(source.filename, f"(\n{text})\n", definition.lineno - 1)


def _plain_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _decode(filename: str, data: bytes) -> Source:
    try:
        return Source(filename, importlib.util.decode_source(data))
    except (SyntaxError, LookupError, UnicodeError) as error:
        before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
        message = f"cannot decode this file ({error}); save it as UTF-8, or add a coding line"
        raise CompileError(message, filename, before.count(b"\n") + 1) from None


# Telling whether a text is the source of a function. CPython is the judge: it compiles the text again.


def _find_definition(function: FunctionType, text: str) -> Definition | None:
    code = function.__code__
    tree = _cpython_tree(text)
    in_place = _definitions_at(tree, code)
    if code.co_name == "<lambda>" and len(in_place) > 1:
        return next((node for i, node in enumerate(in_place) if _is_nth_lambda(i, text, code)), None)
    for node in itertools.chain(in_place, _moved_definitions(tree, code)):
        for module in _compilations(function, text, node):
            twins = (twin for twin in _code_within(module) if twin.co_firstlineno == _first_line(node))
            if any(twin.co_name == code.co_name and _essence(twin) == _essence(code) for twin in twins):
                return node
    return None


def _definitions_at(tree: ast.Module, code: CodeType) -> list[Definition]:
    """The definitions with the name and first line of `code`. Only nodes that span that line are visited."""
    line = code.co_firstlineno
    nodes: list[ast.AST] = [tree]
    for node in nodes:
        for child in ast.iter_child_nodes(node):
            if _first_line(child) <= line <= getattr(child, "end_lineno", line):
                nodes.append(child)
    return [
        node
        for node in nodes
        if isinstance(node, Definition)
        and _first_line(node) == line
        and getattr(node, "name", "<lambda>") == code.co_name
    ]


def _moved_definitions(tree: ast.Module, code: CodeType) -> Iterator[Definition]:
    """The defs with the name of `code`, nearest first: an edit elsewhere in the file may have moved it."""
    named = (
        node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) and node.name == code.co_name
    )
    yield from sorted(named, key=lambda node: abs(node.lineno - code.co_firstlineno))


def _first_line(node: ast.AST) -> int:
    decorators = getattr(node, "decorator_list", None)
    return getattr(decorators[0] if decorators else node, "lineno", 0)


def _is_nth_lambda(index: int, text: str, code: CodeType) -> bool:
    """Whether `code` is that one of the lambdas on its line. Moving it far down marks its code."""
    tree = ast.parse(text)
    node = _definitions_at(tree, code)[index]
    assert isinstance(node, ast.Lambda)
    ast.increment_lineno(node.body, _FAR_LINE)
    node.lineno += _FAR_LINE
    node.end_lineno = node.body.end_lineno
    for module in (tree, _statement_alone(tree, node)):
        inner = _code_within(_compile(module, _future_flags(code)))
        moved = next((twin for twin in inner if twin.co_firstlineno > _FAR_LINE), None)
        if moved and _essence(moved) == _essence(code):
            return True
    return False


def _compilations(function: FunctionType, text: str, node: Definition) -> Iterator[CodeType]:
    """`text` as compiled in each of the ways that could have made `function`.

    Only the tool that made a function gives its bytecode again, and pytest has no public way to do that.
    Comparing just names and constants would serve every tool, but misses an edit that only dedents a line.
    """
    code = function.__code__
    flags = _future_flags(code)
    loader: Any = function.__globals__.get("__loader__")
    yield _compile_text(text, flags)
    # IPython compiles one statement at a time, and a method call's bytecode depends on the imports in sight.
    yield _compile(_statement_alone(_cpython_tree(text), node), flags)
    if "@pytest_ar" in function.__globals__:
        yield _compile_as_pytest(text, flags, code.co_filename, getattr(loader, "config", None))
    # An import hook, such as a run-time type checker's.
    if hasattr(loader, "source_to_code") and type(loader) is not SourceFileLoader:
        yield loader.source_to_code(text.encode(), code.co_filename)


def _statement_alone(tree: ast.Module, node: ast.AST) -> ast.Module:
    return ast.Module([next(statement for statement in tree.body if node in ast.walk(statement))], [])


def _future_flags(code: CodeType) -> int:
    return code.co_flags & __future__.annotations.compiler_flag


def _compile(tree: ast.Module, flags: int) -> CodeType:
    code: CodeType = compile(tree, "", "exec", flags | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    return code


def _cpython_tree(text: str) -> ast.Module:
    """A tree may take 400 times the bytes of its text, so only the latest long one is kept."""
    tree: ast.Module = (_tree_of_long if len(text) > _LONG_TEXT else _tree_of_short)(text)
    return tree


_tree_of_short, _tree_of_long = (lru_cache(maxsize=kept)(ast.parse) for kept in (8, 1))


@lru_cache(maxsize=8)
def _compile_text(text: str, flags: int) -> CodeType:
    return _compile(_cpython_tree(text), flags)


@lru_cache(maxsize=8)
def _compile_as_pytest(text: str, flags: int, filename: str, config: object) -> CodeType:
    tree = ast.parse(text)
    if rewriter := sys.modules.get("_pytest.assertion.rewrite"):
        rewriter.rewrite_asserts(tree, text.encode(), filename, config)
    return _compile(tree, flags)


def _code_within(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _code_within(constant)


def _essence(value: object) -> object:
    """What a code object or a constant does, without where it was written."""
    if isinstance(value, CodeType):
        signature = (value.co_argcount, value.co_posonlyargcount, value.co_kwonlyargcount, value.co_flags)
        names = (value.co_names, value.co_varnames, value.co_freevars, value.co_cellvars)
        return signature, names, value.co_code, _essence(value.co_consts)
    if isinstance(value, tuple | frozenset):
        return type(value)(map(_essence, value))
    # == would confuse 1 with 1.0 and 0.0 with -0.0, and would tell a NaN from itself.
    return type(value), repr(value) if isinstance(value, float | complex) else value
