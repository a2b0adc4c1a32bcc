"""From typed IR to bytecode: `selection` chooses the instructions, and `frames` gives their operands slots."""
