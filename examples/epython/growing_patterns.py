# A Python 2 host script for ePython: run it with `epython growing_patterns.py [FIRST LAST STEP]`.
# Each round redefines four variables on every core a little larger, and stores 256 patterns in them.
import sys
from epython import offload, define_on_device, copy_to_device, copy_from_device

pattern=None
weights=None
scores=None
store=None
define_on_device(pattern)
define_on_device(weights)
define_on_device(scores)
define_on_device(store)

@offload
def resize(n):
  from util import range
  from array import array
  cores=numcores()-1
  if coreid() < 256%cores:
    rows=256/cores+1
  else:
    rows=256/cores
  pattern=[0]*n
  weights=[0]*n
  scores=[0]*n
  store=array(rows, n+1)
  for r in range(rows-1):
    for c in range(n):
      store[r][c]=0

@offload
def keep(row, label, core):
  if coreid()==core:
    store[row][0]=label
    for c in range(len(pattern)-1):
      store[row][c+1]=pattern[c]

first, last, step = map(int, sys.argv[1:]) or (1, 400, 1)
for n in xrange(first, last+1, step):
  resize(n)
  expected=[[] for core in range(16)]
  for label in range(256):
    core, row = label/16, label%16
    values=[label+c*0.25 for c in range(n)]
    copy_to_device("pattern", values, target=[core])
    keep(row, float(label), core)
    expected[core]+=[label]+values
  if copy_from_device("store") != expected:
    sys.exit("n = %d: the cores hold something else" % n)
  print "n = %d: all 256 patterns are right" % n
