"""Machine code and bytecode must agree on programs in ePython's dialect that are made at random."""

import contextlib
import io
import random

import pytest
from bytecode import without_machine_code
from hypothesis import given, settings
from hypothesis import strategies as st

from epy.profiling import count_cycles
from epython.cli import main

START = """\
from array import array
from math import sqrt
from util import range
def step(a, b):
  a=a+1
  return a*b
def fill(cells, by):
  at=0
  while at<m:
    cells[at]=cells[at]+by
    at+=1
ints=[3,-1,4,1,-5,9,2,6,5,3]
reals=[0.5,1.5,-2.0,0.0,8.25,1.0,3.0,0.125,7.0,2.0]
zeros=[0]*10
grown=[1]
grid=array(10,10)
alias=%s
p=7
q=-3
x=0.5
y=2
flag=true
m=%d
n=%d
i=0
j=0
k=0"""
PRINTED = "p q x y flag i j k ints reals zeros grown grid".split()


class Dialect:
    def __init__(self, random):
        self.random = random
        self.counters = []

    def pick(self, *choices):
        chosen = self.random.choice(choices)
        return chosen() if callable(chosen) else chosen

    def index(self):
        near = self.pick(*self.counters, *self.counters[-1:] * 2, "m")
        return self.pick(*[near] * 5, f"{near}+1", f"{near}-1", f"n-{near}", f"{near}/2", "2")

    def place(self):
        name = self.pick("ints", "reals", "zeros", "alias", "grid")
        return f"{name}[{self.index()}]" + f"[{self.index()}]" * (name == "grid")

    def number(self, depth=2):
        if depth <= 0 or self.random.random() < 0.25:
            literal = self.pick("0", "1", "3", "0.25", "65537", "2147483647")
            return self.pick(*self.counters, "p", "q", "x", "y", literal, self.place, self.place)
        a, b = self.number(depth - 1), self.number(depth - 1)
        return self.pick(
            *(f"({a}{symbol}{b})" for symbol in "++--**"),
            *(f"({a}{symbol}{self.pick('2', '7', 'm', '(0-3)', '1.5')})" for symbol in ("/", "%", "//")),
            *(f"({a}^{self.pick('2', '3')})", f"sqrt({a})", f"step(p, {a})", "len(grown)", f"abs({a})"),
        )

    def test(self):
        compared = f"{self.number(1)}{self.pick('<', '<=', '>', '==', '!=')}{self.number(0)}"
        return self.pick(compared, compared, f"{compared} and p>q", "flag", "not flag", "p-q")

    def statement(self, depth):
        return self.pick(
            lambda: [f"{self.pick(*'pqxy')}{self.pick('=', '+=', '*=')}{self.number()}"],
            lambda: [f"{self.place()}={self.number(self.pick(0, 1, 2))}"],
            lambda: [f"{self.pick('p', 'q')}+={self.pick(*self.counters, f'ints[{self.index()}]')}"],
            lambda: self.pick(
                [f"grown[{self.pick(*self.counters)}]={self.number(0)}"],
                [f"flag={self.pick('true', 'false', self.test)}"],
                [f"fill({self.pick('ints', 'reals', 'zeros')}, {self.number(0)})"],
            ),
            lambda: [f"if {self.test()}:", *self.block(0), *self.pick([], ["else:", *self.block(0)])],
            lambda: self.loop(depth - 1) if depth else ["q+=1"],
        )

    def block(self, depth):
        return [f"  {line}" for _ in range(self.pick(1, 1, 2, 3)) for line in self.statement(depth)]

    def loop(self, depth):
        i = "ijk"[len(self.counters)]
        self.counters.append(i)
        body = self.block(depth)
        self.counters.pop()
        return self.pick(
            [f"for {i} in range({self.pick('n', '1,n', '0,7')}):", *body],
            [f"{i}={self.pick(0, 1)}", f"while {i}{self.pick('<', '<=')}n:", *body, f"  {i}+=1"],
            [f"{i}=n", f"while {i}>0:", *body, f"  {i}={i}-{self.pick('1', 'm')}"],
            [f"for y in {self.pick('reals', 'ints')}:", *body],
        )

    def source(self):
        start = START % (self.pick("ints", "zeros", "reals"), self.pick(1, 2, 3), self.random.randrange(9))
        return "\n".join([start, *self.loop(2), *(f"print {name}" for name in PRINTED), ""])


def ran(source):
    output = io.StringIO()
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
        return main(["-d", "1", "-pipein", source]), output.getvalue()


def compare(seed):
    """Whether the program ran to its end, with some machine code."""
    source = Dialect(random.Random(seed)).source()
    with count_cycles() as quick:
        ours = ran(source)
    with without_machine_code(), count_cycles() as slow:
        assert ours == ran(source), source
    return ours[0] == 0 and quick.cycles != slow.cycles


@pytest.mark.parametrize(
    "start, body",
    [
        ("from random import random\ns=0.0", "s+=random()"),
        ("s=[0.5]*300\ns[299]=10", "s[i%299]=s[i%299+1]*0.5"),
    ],
    ids=["random numbers", "an int among floats"],
)
def test_it_is_quicker(start, body):
    def cycles():
        with count_cycles() as counted:
            assert ran(f"{start}\ni=0\nwhile i<1495:\n  {body}\n  i+=1\nkept=[s]\n")[0] == 0
        return counted.cycles[0]

    quick = cycles()
    with without_machine_code():
        assert 3 * quick < cycles()


def test_both_agree():
    telling = []

    @settings(max_examples=20)
    @given(st.integers(0, 2**31))
    def agree(seed):
        telling.append(compare(seed))

    agree()
    assert sum(telling) > len(telling) / 2
