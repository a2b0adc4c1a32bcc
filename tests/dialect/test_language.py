"""Each program prints what the comment after each `print` says, which is what ePython 2.0 prints.

Where a program is named for Python, ePython has a bug or no such feature, and the comments are Python's answers.
"""

import contextlib
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import epy
from epy.compiler.frontend.epython.tree import parse
from epy.compiler.source import Source

PROGRAMS = {
    "comments, case and layout": """
/* one
   two */
Abc=1 b=2
PRINT aBC+B  # 3
If TRUE: print 010+5L /* inside */ + 1.5f  # 16.500000
def f():
\treturn 1
def F():
    if none is NONE:
\t\treturn 2
\treturn 3
print f()*10+F()  # 12
continue=4
global=5
print continue*global  # 20
@exportable
def unused():
    return 0
print "a\\nb # /* c"  # a\\nb # /* c
""",
    "Python's keywords are names, and margins are loose": """
  lambda=2
/* one
 two */ continue=lambda
x=continue
for del in [x]:
    if lambda is del: print x  # 2
""",
    "parentheses, items and the order of a store": """
import math
def f(a):
    a=9
x=1
f((x))
print x  # 9
def said(n):
    print n
    return n
a=[1,2,3]
a[said(1)]=said(2)  # 1 # 2
if a[0]: print "an item is as a bare variable"
print exp(2)  # 7.389052
""",
    "an index is evaluated once, as in Python": """
def said(n):
    print n
    return n
a=[1,2]
a[said(1)]+=5  # 1
print a[1]  # 7
""",
    "zeros take the type of the items beside them": """
a=[1.5]*3
a[0]=0
a[1]=2.5
print (a[0]+1)/2  # 0.500000
a[1]=0
a[2]=0
a[0]+=1
print a[0]+" "+a[2]  # 1 0
b=[0,1.5]
print b[0]  # 0.000000
b=[0]*2
b[1]=true
print b[0]  # false
""",
    "a list that has spilled changes its type and grows": """
a=[7]*7000
b=[none]*50
i=0
while i<50:
    a[i*100]=i+0.5
    b[i]=i
    i+=1
a[7001]=2.5
print a[4900]+" "+a[7001]+" "+b[49]  # 49.500000 2.500000 49
""",
    "print formats": """
print 2.3  # 2.300000
print 1e-8  # 0.000000
print 16777217.0  # 16777216.000000
print true  # true
print 1>2  # false
print none  # NONE
print(-7)  # -7
print 1+2+"a"+1+2  # 3a12
print 0.5+"|"+true+none  # 0.500000|trueNONE
s="x"
s=1+s+2.0
print s  # 1x2.000000
print str(1)+str(2)  # 3
""",
    "ints wrap and divide as in C": """
a=7
b=-7
print a/2+" "+b/2+" "+b%3+" "+a%-3  # 3 -3 -1 1
print a//2+" "+b//2+" "+b//2.0  # 3.000000 -3.000000 -4.000000
big=2147483647
print big+1  # -2147483648
print big*big  # 1
a/=2
a**=3
a%=20
print a  # 7
print a/2.0  # 3.500000
""",
    "floats never trap": """
import math
zero=0.0
print 1/zero  # inf
print 3e38*-10  # -inf
nan=zero/zero
print nan==nan  # false
print sqrt(-1)<0  # false
print log(0)  # -inf
print 1e30^2  # inf
""",
    "powers": """
print 2*3^2  # 36
print 2^3**2  # 64
print -2^2  # 4
print 1+2^3  # 9
print 5^-1  # 5
print 1.5^3  # 3.375000
print 7^0+" "+2.5^0  # 1 1.000000
print 3^21  # 1870418611
""",
    "comparisons and truth": """
print 1<>2  # true
print 1<2<3  # false
print 1==1.0  # true
print (1=="1")+" "+(1!="1")+" "+(true==true)  # false false false
print ("a"=="a")+" "+("a"!="b")+" "+(none==none)  # true true true
x=1
t=1<2
if x: print "no"
if t: print "bool"  # bool
if x+0: print "positive"  # positive
if x-2: print "no"
if x*1.5: print "no"
if !x is none: print "not none"  # not none
if not t: print "no"
""",
    "both sides of and and or run": """
def said(x):
    print x
    return x>0
if said(0) and said(1): print "no"  # 0 # 1
if said(2) or said(0): print "yes"  # 2 # 0 # yes
""",
    "globals above a def are assigned without global": """
count=0
if true:
    gone=1
def bump():
    count+=1
    later=100
    gone=100
later=5
gone=1
bump()
bump()
print count+" "+later+" "+gone  # 2 5 1
""",
    "hoisting, and the last def wins": """
print f(1)  # 3
def f(x):
    return x+1
def f(x):
    return x+2
print any.prefix.f(2)  # 4
""",
    "bare variables go by reference": """
def swap(a, b):
    t=a
    a=b
    b=t
def outer(p):
    q=5
    swap(p, q)
    return q
x=1
y=2
swap(x, y)
print x+" "+y  # 2 1
swap(y+0, x+0)
print outer(y)+" "+y  # 1 5
g=1
def sees_both(a):
    a=2
    seen=g
    g=3
    return seen*10+a
print sees_both(g)+" "+g  # 23 3
def same(a, b):
    a=7
    return b
z=0
print z+same(z, z)+" "+z  # 7 7
def countdown(n):
    if n>0:
        n-=1
        countdown(n)
k=30
countdown(k)
print k  # 0
""",
    "argument counts and defaults": """
calls=0
def next_call():
    calls+=1
    return calls
def f(a, b=next_call(), c):
    c=a+b
    return c
print f(10)+" "+f(10)+" "+f(10,0,0,99)  # 11 12 10
""",
    "function values": """
import math
def twice(x):
    x*=2
    return x
def apply(f, x):
    return f(x)
print apply(twice, 4)+" "+apply(sqrt, 4)  # 8 2.000000
n=1
op=twice
op(n)
print n  # 2
def hide(twice):
    return twice(9)
print hide(sqrt)  # 3.000000
""",
    "exit returns from a function and stops the top level": """
def f():
    exit()
    return 1
print f()  # NONE
quit()
print "no"
""",
    "range includes its end, and a for loop evaluates it before every pass": """
import util
s=""
for i in range(3):
    s=s+i
for i in xrange(5,6):
    s=s+i
for i in range(1,7,3):
    s=s+i
print s  # 012356147
r=range(2,4)
print len(r)+" "+r[2]  # 3 4
n=2
passes=0
j=9
for j in range(n):
    n=4
    passes+=1
print passes+" "+j  # 5 0
def items():
    print "asked"
    return [1,2]
for x in items():
    pass  # asked # asked # asked
""",
    "lists": """
import array
n=0
def counted():
    n+=1
    return n
a=[counted(),0]*2
print a[0]+" "+a[2]+" "+len(a)  # 1 2 4
a[6]=9
print a[6]+" "+len(a)  # 9 7
f=[0]*3
f[0]=1.5
print f[1]  # 0.000000
print len(5)+len("abc")+len(none)  # 0
""",
    "arrays": """
import util
m=array(3,4)
k=0
for i in range(2):
    for j in range(3):
        m[i][j]=k
        k+=1
s=shape(m)
print len(m)+" "+size(m)+" "+ndim(m)+" "+nbytes(m)+" "+s[0]+"x"+s[1]  # 12 12 2 48 3x4
print m[2][1]+" "+m[1]  # 9 4
total=0
for x in m:
    total+=x
print total  # 66
flat=shared_mem_array(12)
arraycopy(flat, m)
print flat[11]  # 11
arraycopy(flat, s)  # Error, array copy overall sizes must match
flatten(m)
print m[5]+" "+ndim(m)  # 5 2
""",
    "data spills to shared memory, and can be freed": """
import array
import memory
a=array(100000)
a[99999]=7
print a[99999]  # 7
free(a)
gc()
b=array(250,400)
b[249][399]=1.5
b=array(400,300)
print len(b)  # 120000
""",
    "math and random": """
from math import sqrt
import random
print sqrt(9)+" "+floor(-1.5)+" "+ceil(1)+" "+cos(0)+" "+log10(1000)  # 3.000000 -2.000000 1.000000 1.000000 3.000000
print pi()+" "+e()+" "+pow(2,10)  # 3.141592 2.718281 1024
seen=[0,0,0,0]
i=0
while i<100:
    seen[randint(1,3)]=1
    x=random()
    if x<0 or x>=1 or randrange(2)>1: print "no"
    i+=1
print seen[0]+""+seen[1]+seen[2]+seen[3]  # 0110
""",
    "Python, where ePython has bugs": """
import util
def minus(a, b):
    return a-b
print minus(10,minus(5,1))  # 6
print "important"  # important
odd=[3,1,2]
oddSort(odd)
other=odd
other[4]=9
print odd  # [1, 2, 3, 0, 9]
size=size(odd)
print size  # 5
if 1>0:  # a comment here broke the next line's indent
    kept='a'
print kept+0x10  # a16
def deep(n):
    if n==0: return 0
    return deep(n-1)+1
print deep(500)  # 500
mixed=[1,2.5,"s"]
print mixed[0]+" "+mixed[-2]+mixed[2]  # 1 2.500000s
alias=mixed
alias=0
print mixed[0]  # 1
for i in range(3,1): print "no"
for i in range(3,1,-2): print i  # 3 # 1
print 4^0.5+" "+7.5%2+" "+(true+1)  # 2.000000 1.500000 2
v=0 or 5
print v  # 5
if 1>0: print "first"  # first
elif 2>0:
    print "no"
""",
    "Python, where ePython has nothing": '''
def f(a, b=2): return a-b
def set():
    """Text."""
    global made
    made=3
items=[]
i=0
while true:
    i+=1; j=-i
    if i==2: continue
    elif i>3: break
    else: items.append(j)
set()
print len(items), items[1], f(b=1,
    a=made)  # 2 -3 2
print(-i^2, i is not none, -1 in items, 6&3|8, 1 if i>9 else 0)  # -16 true true 10 0
print int(2.7)+abs(-1)+max(1,2,3), items  # 6 [-1, -3]
''',
}


@pytest.mark.parametrize("flags", [(), ("-codeshared", "-datashared")], ids=["core", "shared"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_programs(run, name, flags):
    text = PROGRAMS[name]
    expected = [
        part
        for comment in re.findall(r"  # (?!a comment)(.*)", text)
        for part in ([comment] if "/*" in comment else comment.split(" # "))
    ]
    ran = run(text, "-d", "1", *flags)
    assert (ran.status, ran.err) == (0, "")
    assert ran.of(0) == expected


@pytest.mark.parametrize(
    ("text", "lineno", "words"),
    [
        ("import array\na=array(2)\na[2]=1", 3, "IndexError"),
        ("import array\na=array(2,2)\nprint a[0][2]", 3, "IndexError"),
        ("import array\na=array(2,2)\nprint a[0][0][0]", 3, "too many indices"),
        ("import array\na=array(100000,100000)", 2, "MemoryError"),
        ("a=[1]\nprint a[1]", 2, "IndexError"),
        ("a=[1]\na[0.5]=1", 2, "TypeError"),
        ("a=0\nprint 1/a", 2, "ZeroDivisionError"),
        ('print "a"-1', 1, "TypeError"),
        ("def f(a):\n  return a\nf()", 2, "'a' is not defined"),
        ("def f(n):\n  return f(n+1)+n\nf(0)", 2, "RecursionError"),
        ("x=1\nx()", 2, "not callable"),
        ("print nothing", 1, "CompileError: name 'nothing' is not defined"),
        ("import math\nprint math.pi", 2, "call it as math.pi()"),
        ("print range(3)", 1, "import util"),
        ("import missing", 1, "no missing.py"),
        ("x=1\ny=(2", 2, "never closed"),
        ("x=$1", 1, "unexpected character '$'"),
        ("if true:\n    x=1\n  y=2", 3, "indentation"),
        ("/* open", 1, "never ends"),
        ("x=1 +\n", 1, "unexpected end of line"),
        ("class A:\n  pass", 1, "no 'class'"),
        ("def f():\n  def g():\n    pass", 2, "top level"),
        ("native rtl_gc()", 1, "native calls"),
        ("x=1\nprint id(x)", 2, "raw addresses"),
        ("break", 1, "outside loop"),
        ("x=" + "1+" * 900 + "1", 1, "too deeply"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_errors_give_the_line_and_a_failing_status(run, text, lineno, words):
    ran = run(text, "-c", "5")
    assert ran.status == 1 and words in ran.err and f'"program.py", line {lineno}' in ran.err
    assert ran.err.startswith(("Error from core 5: ", "CompileError"))


@pytest.mark.slow
def test_a_program_too_big_for_a_core_runs_from_shared_memory(run, monkeypatch):
    monkeypatch.delenv("EPY_VERIFY_IR")  # it would take most of the time
    steps = "".join(f"    x=(x*{n % 7 + 2}+x-x+1)%1009\n" for n in range(700))
    text = f"def step(x):\n{steps}    return x\ny=1\nstep(y)\nprint step(y)\nprint 1/(y-y)"
    x = 1
    for n in [*range(700)] * 2:
        x = (x * (n % 7 + 2) + 1) % 1009
    ran = run(text, "-d", "2")
    assert ran.of(0) == ran.of(1) == [str(x)] and "line 706" in ran.err
    assert "a core has" in run(text, "-codecore").err


WORDS = [*'if else def x f 1 - ^ ( ) [ ] : = , print " not is import /* */'.split(), "\n", "\n "]


@given(st.text(max_size=30) | st.lists(st.sampled_from(WORDS), max_size=14).map(" ".join))
def test_any_text_parses_or_is_refused(text):
    with contextlib.suppress(epy.CompileError):
        assert isinstance(parse(Source("text", text)), list)
