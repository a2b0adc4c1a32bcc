import ast
import linecache
import traceback

import pytest

from epy.compiler.errors import CompileError
from epy.compiler.source import Source, file_source, text_source
from epy.compiler.syntax import parse_function, parse_module


def test_lines_are_numbered_as_in_the_file():
    source = Source("k.py", "a\fb\nc\n", first_line=10)
    assert [source.line(number) for number in range(9, 14)] == ["", "a\fb", "c", "", ""]


def test_an_error_points_at_its_node():
    source = Source("k.py", "a\né + b\n", first_line=10)
    error = source.error("no b", parse_module(source).body[1].value.right)
    assert error.args == ("no b", "k.py", 11, 4, "é + b")


@pytest.mark.parametrize(
    "data",
    [
        b"",
        "é = 'ü'".encode(),
        "\ufeffé = 'ü'\n".encode(),
        b"if a:\r\n\tb = '''\r\n'''\r\n",
        b"if a:\r  b = '''\r'''\r",
        "# coding: latin-1\né = 'ü'\n".encode("latin-1"),
        "#!/bin/sh\r\n# -*- coding: cp1251 -*-\r\nя = 'ю'\r\n".encode("cp1251"),
        "a\n# coding: latin-1\n'é'".encode(),
    ],
)
def test_a_file_is_decoded_as_cpython_does(tmp_path, data):
    path = tmp_path / "k.py"
    path.write_bytes(data)
    assert ast.dump(parse_module(file_source(path))) == ast.dump(ast.parse(data))


@pytest.mark.parametrize(
    "data, message, lineno",
    [
        (b"a\nb\n'\xff'\n", "'utf-8' codec", 3),
        (b"\xef\xbb\xbfa\nb\n'\xff'\n", "'utf-8' codec", 3),
        (b"'\xff'\n", "cannot decode", 1),
        (b"# coding: ascii\n'\xc3\xa9'\n", "'ascii' codec", 2),
        (b"# coding: klingon\n", "klingon", 1),
        (b"# coding: hex\n", "cannot decode", 1),
        (b"\xef\xbb\xbf# coding: latin-1\n", "cannot decode", 1),
        (b"a\rb\n\n\0", "U\\+0000", 4),
        ("a = 1".encode("utf-16"), "save it as UTF-8", 1),
    ],
)
def test_a_file_that_cannot_be_decoded(tmp_path, data, message, lineno):
    path = tmp_path / "k.py"
    path.write_bytes(data)
    with pytest.raises(CompileError, match=message) as caught:
        parse_module(file_source(path))
    assert (caught.value.filename, caught.value.lineno) == (str(path), lineno)


def test_a_missing_file_is_an_oserror(tmp_path):
    with pytest.raises(FileNotFoundError):
        file_source(tmp_path / "missing.py")


def test_text_loses_its_margin_and_keeps_its_lines():
    source = text_source("\r\n    def f():\r\n# note\r\n\r\n        return 1\r\n    ")
    assert source.text == "\ndef f():\n# note\n\n    return 1\n"
    assert parse_function(source).body[0].lineno == 5


def test_losing_the_margin_does_not_mend_bad_indentation():
    with pytest.raises(CompileError, match="does not match any enclosing block"):
        parse_function(text_source("    def f():\n      a\n  b"))


def test_a_traceback_shows_the_lines_of_a_text():
    source, other = text_source("a = 1\nb = a // 0"), text_source("c = 2")
    linecache.checkcache()
    with pytest.raises(ZeroDivisionError) as caught:
        exec(compile(source.text, source.filename, "exec"), {})
    assert traceback.extract_tb(caught.tb)[-1].line == "b = a // 0"
    assert source.filename != other.filename
