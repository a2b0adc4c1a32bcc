"""How large and how deeply nested a source may be."""

MAX_CHARACTERS = 200_000
MAX_STATEMENTS = 5_000  # a core holds about 3,000
MAX_NUMBER_LENGTH = 500
MAX_BRACKET_DEPTH = 100
MAX_BLOCK_DEPTH = 64

# Levels of the syntax tree, from a top-level statement down to a name or a constant. Each term of a sum and
# each elif is one level. A pass that spends four Python frames a level stays under the default recursion
# limit of 1,000, with 120 to spare for its callers.
MAX_TREE_DEPTH = 220
