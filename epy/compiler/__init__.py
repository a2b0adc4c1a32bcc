"""Source to bytecode and machine code. `pipeline.py` is the table of contents. Nothing here touches a device."""
