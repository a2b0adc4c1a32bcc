"""Data bigger than the chip: `kernel.map`, `kernel.stream`, their progress, and kernels that travel."""
