"""From the syntax tree to IR. Names are resolved here, and Python outside the subset is refused."""
