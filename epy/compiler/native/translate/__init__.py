"""Translates a region's `Graph` to machine IR, in one pass.

The output has no critical edges. It never reports an error: each check is a guard, whose side exit deoptimises to
bytecode, so a guard may fail needlessly. What cannot be translated raises `Unsupported`, and becomes a side exit
too unless it is in every iteration.
"""
