"""Machine code for a program's loops, made from its typed bytecode.

A region is a loop with all that is inside it, or a fragment of code that bytecode runs often. The firmware points
the handler of its first instruction at its machine code, which hands back to bytecode for whatever it cannot do. So
the bytecode is the same with and without it, and the machine code can be dropped at any time.
"""
