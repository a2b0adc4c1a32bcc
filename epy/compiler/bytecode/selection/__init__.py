"""Chooses the bytecode for typed IR: for each node, the narrowest instruction that its types allow."""
