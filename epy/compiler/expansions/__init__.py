"""Rewrites that depend on types, and leave the types of their new code to inference.

An expansion says whether it has changed the function. If any has, the unit is specialised again. The new code must
give no type that the old was not known to give, since what those ruled out is gone.
"""
