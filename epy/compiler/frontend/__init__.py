"""From source to untyped IR. There is one front end for Python and one for ePython's dialect."""
