"""Type inference. It reads an untyped unit and changes nothing; `passes/specialise.py` writes down what it finds."""
