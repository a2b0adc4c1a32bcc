import ast
import doctest
import functools
import importlib.machinery
import importlib.util
import linecache
import math
import os
import subprocess
import sys
import zipfile
import zipimport

import pytest

from epy.compiler.errors import CompileError
from epy.compiler.source import function_source, text_source
from epy.compiler.syntax import parse_function

KERNEL = "def f(a):\n    return a + 1\n"
IMPORT = "from epy.compiler.source import function_source\n"


def module_of(spec):
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture
def path(tmp_path):
    return tmp_path / "kernels.py"


@pytest.fixture
def load(path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load(text, encoding="utf-8", loader=None):
        path.write_bytes(text.encode(encoding))
        return module_of(importlib.util.spec_from_file_location("kernels", path, loader=loader))

    return load


def python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)


@pytest.mark.parametrize(
    "before, function, after",
    [
        ("", KERNEL, "x = 1\n"),
        ("", "def f(a): return a  # note \\\n", "x = 1\n"),
        ("def f(a): return 0\n", KERNEL, ""),
        ("from __future__ import annotations\n", "def f():\n  def g(a: b): pass\n", ""),
        ("import math\n", "def f(a):\n\treturn math.sqrt(a), 1e999 - 1e999, a in {1, 'b'}\n", ""),
        ("", "def f(\n):\n  a = '''\ndef g():\n'''\n# note\n  return [a,\n1]\n", "  # after\n"),
        ("d = lambda *a: lambda f: f\n@d('''\ndef f(): pass\n''',\n lambda: 1)\n\n@(\nd())\n", KERNEL, ""),
        ("class A:\n  @staticmethod\n", "  def m():\n    return A.__a, __class__\n", "f = A.m\n"),
        ("def make(n):\n", "  def f():\n    return n\n", "  return f\nf = make(1)\n"),
        ("if False:\n  def f(): return 1\nelse:\n", "  def f(): return 1\n", ""),
        ("# \f \u2028\n\f\n", "def f(é):\n  return '\x0b\u2028', é\n", ""),
    ],
)
def test_a_def_in_a_module(load, path, before, function, after):
    source = function_source(load(before + function + after).f)
    assert (source.filename, source.text, source.first_line) == (str(path), function, before.count("\n") + 1)


def test_a_def_that_ends_in_a_backslash(load):
    assert function_source(load("def f():\n  return 1 \\\n\nx = 1\n").f).text == "def f():\n  return 1\n"


@pytest.mark.parametrize("start, encoding", [("\ufeff#", "utf-8"), ("# coding: latin-1", "latin-1")])
def test_encodings_and_crlf(load, start, encoding):
    module = load(f"{start}\r\ndef f():\r\n  return 'é'\r\n", encoding)
    assert function_source(module.f).text == "def f():\n  return 'é'\n"


def test_a_wrapper_is_not_mistaken_for_what_it_wraps():
    @functools.wraps(module_of)
    def wrapper():
        return 1

    assert parse_function(function_source(wrapper)).name == "wrapper"


def test_asserts_that_pytest_rewrote_are_no_edit():
    def checked(a):
        assert math.sqrt(a) > 0, "positive"

    assert "@pytest_ar" in checked.__code__.co_names
    assert function_source(checked).text.endswith('assert math.sqrt(a) > 0, "positive"\n')


@pytest.mark.parametrize("old, new", [("a > 1", "a < 1"), ("        a -= 1", "    a -= 1")])
def test_an_edit_to_a_function_with_a_rewritten_assert_is_noticed(path, old, new):
    path.write_text(
        f"{IMPORT}import pathlib, pytest\n"
        "def f(a):\n    while a:\n        assert a > 1\n        a -= 1\n"
        "def test():\n"
        "    function_source(f)\n"
        "    file = pathlib.Path(__file__)\n"
        f"    file.write_text(file.read_text().replace({old!r}, {new!r}))\n"
        "    with pytest.raises(Exception, match='edited'):\n"
        "        function_source(f)\n"
    )
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    result = python("-m", "pytest", path.name, cwd=path.parent, env=environment)
    assert "1 passed" in result.stdout


def test_an_import_hook_is_no_edit(load, path):
    class Instrumenting(importlib.machinery.SourceFileLoader):
        def source_to_code(self, data, path, *_):
            tree = ast.parse(importlib.util.decode_source(data))
            tree.body[0].body.insert(0, ast.parse("id(a)").body[0])
            return compile(tree, path, "exec")

    module = load(KERNEL, loader=Instrumenting("kernels", str(path)))
    assert function_source(module.f).text == KERNEL


def test_finding_source_repeats_no_warning(load, recwarn):
    module = load("def f(a):\n    return a is 1, '\\d'\n")
    assert recwarn.list
    recwarn.clear()
    function_source(module.f)
    assert not recwarn.list


def test_a_zip_import(tmp_path):
    with zipfile.ZipFile(tmp_path / "app.zip", "w") as archive:
        archive.writestr("zipped.py", "#\f\r\n" + KERNEL)
    source = function_source(module_of(zipimport.zipimporter(archive.filename).find_spec("zipped")).f)
    assert (source.text, source.first_line) == (KERNEL, 2)


@pytest.mark.parametrize(
    "edited",
    [
        KERNEL.replace("+", "-"),
        KERNEL.replace("1", "2"),
        KERNEL.replace("1", "1.0"),
        KERNEL.replace("a +", "b +"),
        KERNEL.replace("(a)", "(*a)"),
        KERNEL.replace("f(", "g("),
        KERNEL.replace("1", "("),
        "",
    ],
)
def test_an_edited_function_is_refused(load, path, edited):
    module = load(KERNEL)
    path.write_text(edited)
    with pytest.raises(CompileError, match="edited after the function was defined"):
        function_source(module.f)


@pytest.mark.parametrize(
    "old, new",
    [
        ("def f(a):\n  for b in a:\n    g()\n    h()\n", "def f(a):\n  for b in a:\n    g()\n  h()\n"),
        ("def f(a): return [b + 1 for b in a]\n", "def f(a): return [b + 2 for b in a]\n"),
        ("def f(): return (0.0,)\n", "def f(): return (-0.0,)\n"),
        ("f = lambda: 1\n", "f = lambda: True\n"),
        ("f, g = lambda: 1, lambda: 2\n", "f, g = lambda: 3, lambda: 2\n"),
    ],
)
def test_a_subtle_edit_is_refused(load, path, old, new):
    module = load(old)
    path.write_text(new)
    with pytest.raises(CompileError, match="edited"):
        function_source(module.f)


def test_an_edit_elsewhere_only_moves_the_function(load, path):
    module = load(KERNEL)
    path.write_text("def f(a): return 0\n\n" + KERNEL)
    source = function_source(module.f)
    assert (source.text, source.first_line) == (KERNEL, 3)


def test_a_reloaded_module_gives_its_new_source(load, path):
    function_source(load(KERNEL).f)
    linecache.getlines(str(path))
    assert function_source(load(KERNEL.replace("1", "2")).f).text == KERNEL.replace("1", "2")


def test_code_that_names_the_old_path_of_its_module(load, path):
    function = load(KERNEL).f
    function.__code__ = function.__code__.replace(co_filename=str(path.parent / "old" / path.name))
    assert function_source(function).filename == str(path)


def test_a_function_too_deep_to_check_is_not_called_edited(load):
    module = load("def f(a): return a" + " + a" * 1100)
    with pytest.raises(CompileError, match="nested"):
        parse_function(function_source(module.f))


def test_a_deleted_file(load, path):
    module = load(KERNEL)
    path.unlink()
    with pytest.raises(CompileError, match="no source for f"):
        function_source(module.f)


@pytest.mark.parametrize(
    "text, body, lineno, column",
    [
        ("f = lambda a: a + 1  # note\n", "a + 1", 1, 14),
        ("é, f, g = 'é', lambda a: 'ü', lambda a: 'é'\n", "'ü'", 1, 25),
        ("import math\ng, f = lambda a: math.sin(a), lambda a: math.cos(a)\n", "math.cos(a)", 2, 40),
        ("f = lambda a: lambda a: 1\n", "lambda a: 1", 1, 14),
        ("f = (lambda a: lambda a: 1)(0)\n", "1", 1, 25),
        ("f = (lambda a=lambda: 1: 2).__defaults__[0]\n", "1", 1, 22),
        ("[f, x] = [lambda a:\n  a\n+ 1, 2]\n", "a + 1", 2, 2),
        ("f = (\nlambda a:\n  a)\n", "a", 3, 2),
    ],
)
def test_a_lambda(load, text, body, lineno, column):
    [result] = parse_function(function_source(load(text).f)).body
    assert (ast.unparse(result.value), result.lineno, result.col_offset) == (body, lineno, column)


def test_a_function_made_from_text():
    source, names = text_source(KERNEL), {}
    exec(compile(source.text, source.filename, "exec"), names)
    assert function_source(names["f"]) == source


def test_exec_keeps_no_source():
    names = {}
    exec(KERNEL, names)
    with pytest.raises(CompileError, match=r'no source for f.*offload\("def f\(\): \.\.\."\)'):
        function_source(names["f"])


def test_standard_input_keeps_no_source():
    assert "no source for f" in python(input=f"{IMPORT}{KERNEL}function_source(f)").stderr


def test_the_prompt_keeps_source_from_python_3_13():
    result = python("-i", input=f"{IMPORT}{KERNEL}\nprint(function_source(f).text, end='')\n")
    if sys.version_info >= (3, 13):
        assert result.stdout == KERNEL
    else:
        assert "no source for f" in result.stderr


@pytest.mark.parametrize("joined", [False, True])
def test_python_dash_c(joined):
    command = f"{KERNEL}{IMPORT}print(function_source(f).text, end='')"
    options = ["-Bc" + command] if joined else ["-W", "ignore", "-c", command]
    assert python(*options, "def f(a): return 0").stdout == KERNEL


def test_exec_under_python_dash_c_is_not_given_the_commands_function():
    result = python("-c", f"{KERNEL}{IMPORT}exec('def f(a): return 0'); function_source(f)")
    assert "no source for f" in result.stderr


def test_doctest():
    text = ">>> def f(a):\n...     return a + 1\n>>> found.append(function_source(f).text)\n"
    found = []
    names = {"found": found, "function_source": function_source}
    doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, names, "example", None, 0))
    assert found == [KERNEL]


# A Jupyter kernel is this same shell, with a compiler that names each cell like a file that does not exist.
NOTEBOOK = """
import sys
from IPython.core.compilerop import CachingCompiler
from IPython.core.interactiveshell import InteractiveShell

class FileNaming(CachingCompiler):
    def get_code_name(self, raw_code, code, number):
        return f"{sys.argv[1]}/{hash(raw_code)}.py"

shell = InteractiveShell.instance()
for shell.compile in (CachingCompiler(), FileNaming()):
    for cell in sys.argv[2:]:
        shell.run_cell(cell, store_history=True).raise_error()
"""


def test_notebook_cells_that_run_again(tmp_path):
    pytest.importorskip("IPython")
    first, second = (f"def f(a):\n    return math.{name}(a)\n" for name in ("sin", "cos"))
    start = f"import asyncio, math\n%pwd\nawait asyncio.sleep(0)\n{IMPORT}"
    cells = [f"{start}{kernel}print(function_source(f).text, end='')" for kernel in (first, second, first)]
    result = python("-c", NOTEBOOK, tmp_path, *cells, env=os.environ | {"IPYTHONDIR": str(tmp_path)})
    assert result.stdout == (first + second + first) * 2


def test_finding_source_does_not_import_lark():
    result = python("-c", f"{KERNEL}{IMPORT}import sys; function_source(f); print('lark' in sys.modules)")
    assert result.stdout == "False\n"


def test_a_builtin_has_no_source():
    with pytest.raises(TypeError, match="written in Python"):
        function_source(len)
