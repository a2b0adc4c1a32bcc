"""Turns the engine into machine code, once, and loads that from the user's cache ever after."""
