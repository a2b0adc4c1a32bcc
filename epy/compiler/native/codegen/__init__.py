"""Turns optimised machine IR into Epiphany instructions: scheduling, register allocation and emission.

SSA form ends at `operands.use_post_increment`, so nothing is reordered after it. The output is a list of lines and
labels, which the firmware places and encodes. The FPU is in float mode on entry and at every exit.
"""
