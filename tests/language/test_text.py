import numpy as np
import pytest
from oracle import as_in_cpython

import epy


@as_in_cpython(
    1, -2.5, 0.1, 1e-5, 1e20, 2.0**31, True, None, "é\u0394", b"\x00", range(1, 5, 2), [1, [2.5, ("a",)]]
)
def test_print(x):
    print(x)
    print("a", x, [x], sep="", end="!\n")
    print()
    print(x, x, sep=None, end=None, flush=True)


@as_in_cpython(", ", 5)
def test_a_separator_from_a_variable(sep):
    print(1, 2, sep=sep, end=sep)


@as_in_cpython((3.14159, 42, "ab"), (-0.5, -7, ""), (1.0, 1.5, "x"))
def test_f_strings(x, n, s):
    width = 9
    print(f"{x:.2f}|{x:{width}.1e}|{s!r:>6}|{n=}|{{}}|{[x, s]}")
    text = f"{n:05d}{n:#x}{s:*^5}"
    return text, len(text), text[1]


@as_in_cpython()
def test_an_f_string_shows_each_value_as_it_was():
    items = [1, 2]
    print(f"{items} {items.pop()} {items}", items, items.pop())


@as_in_cpython(12, 2.5, [None])
def test_conversions_to_text(x):
    return str(x) + "!", repr("a"), "%s and %5s" % (x, "b"), "{}-{}".format(x, 1), format(x), hex(255)  # noqa: UP031, UP032


@as_in_cpython("12", " -7 ", "1.5", "twelve")
def test_conversions_from_text(text):
    print(float("inf"), int("ff", 16))
    print(float(text))
    return int(text)


@as_in_cpython("Hello, World", "\u0394x, y")
def test_strings(s):
    shifted = ""
    for c in s:
        shifted += chr(ord(c) + 200)
    print(s * 2, s < "I", s[::-1], s.upper(), s.split(", "), s.count("l"), s.index(","), s.startswith("He"))
    return shifted, "-".join(c for c in s if c != "l"), s.replace("o", "0").strip("H"), s[0] == "H"


@as_in_cpython("ab", 5, "")
def test_ord_wants_one_character(x):
    return ord(x)


@as_in_cpython(np.arange(6, dtype=np.int32).reshape(2, 3), np.array([0.1, 2.5], dtype=np.float32))
def test_printing_arrays(a):
    print(a, np.uint32(7), a.shape)


@as_in_cpython(("%d-%s", (1, "a")), ("%.1f", 2.5), ("%d", "a"), (7, 4), (7.5, 2), (None, 1))
def test_a_format_from_a_variable(form, values):
    form %= values
    return form


@as_in_cpython("the Quick\nfox é", "")
def test_more_string_methods(s):
    print(s.title(), s.capitalize(), s.splitlines(), s.rsplit(" ", maxsplit=1), s.removeprefix("the"))
    print("{0} {name:>4}".format(1, name=s), [c for c in s if c.isspace() or c.isupper()])  # noqa: UP032
    return s.encode(), sum(s.encode("latin-1")), s.encode().decode()


@pytest.mark.parametrize(
    "text",
    [
        *['"a".ljust(n)', 'f"{1:1000000000}"', 'f"{1.5:.{n}f}"', "format(1, str(n))", '"{:{}}".format(1, n)'],
        *['"%1000000000d" % 1', '"%s %% %*d" % (1, -n, 1)', '("a" * 9000).replace("", "b" * 9000)'],
        *['("-" * 9000).join("a" * 9000)', "print(doubled)", 'f"{doubled}"'],
    ],
)
def test_huge_text_is_refused_before_it_is_made(reused_device, text):
    source = f"def f(n):\n doubled = [1]\n for _ in range(25): doubled = [doubled, doubled]\n return {text}"
    with pytest.raises(MemoryError, match="1,000,000 characters") as raised:
        epy.offload(source, target=0, device=reused_device)(10**9)
    assert raised.value.lineno == 4


@as_in_cpython(10**9)
def test_a_large_number_is_no_width(n):
    return "{:{}} {x}".format(n, 12, x=n), "%*d %d" % (12, n, n), f"{[n][0]}"  # noqa: UP031


def by_methods(text, part):
    tests = text.isdigit(), text.isalpha(), text.isalnum(), text.isspace(), text.islower(), text.isupper()
    found = text.startswith(part), text.endswith(part), text.find(part)
    return tests, found, text.lower(), text.upper(), text.strip(), part.join(text.split())


def test_methods_that_the_core_does_itself(reused_device):
    kernel = epy.offload(lambda cases: [by_methods(*case) for case in cases], target=0, device=reused_device)
    texts = [
        "",
        "09",
        "/:",
        "azAZ",
        "@[",
        "`{",
        "a1",
        "Z!",
        " \t\x1c",
        "\x1f a\nb ",
        "\xa0é ",
        "²",
        "ß",
        "a B" * 40,
    ]
    for part in ("", "a", "Z!", " "):
        cases = [(text, part) for text in texts]
        assert kernel(cases) == [[by_methods(*case) for case in cases]]


@as_in_cpython(b"a,b ")
def test_methods_of_bytes_and_as_values(data):
    found = []
    add = found.append
    add(data.split(b","))
    return (
        found,
        data.strip().hex(),
        b"-".join([data, bytes([65, 66])]),
        sorted("ba", key="ab".find),
        int(b"12"),
    )
