"""The machine IR, in SSA form, and the builder that optimises it as it is made.

A basic block's index is above those of its dominators. Each block has one terminator, and each phi has one
argument for each predecessor, in the same order.
"""
