"""`bits=64`: doubles and 64-bit ints, on a machine whose slots hold 32 bits.

Inference and the expansions treat a wide number as any other with its tag. Then `cases` leaves each node one kind of
operand, and `splitting` puts words in the place of the numbers. What is left is a 32-bit program.
"""
