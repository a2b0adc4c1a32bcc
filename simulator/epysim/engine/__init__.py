"""The chip itself: plain functions over the records of `state`, which `epysim.native` compiles with Numba.

Every integer here is a signed 64-bit one, and no index is checked.
"""
