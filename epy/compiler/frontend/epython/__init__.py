"""The front end for ePython's dialect. It lowers to the same IR as Python, and its oddities end here."""
