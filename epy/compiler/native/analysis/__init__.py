"""Analyses of linked bytecode: liveness, the control-flow graph with its loops, and induction variables.

The input is a `Bytecode`, which is never changed. The output is a `Graph` for each region, with calls inlined and
its steps in reverse postorder.
"""
