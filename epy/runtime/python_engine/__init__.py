"""The python device: kernels' own source under CPython, one core at a time."""

from epy.runtime.python_engine.engine import PythonEngine

__all__ = ["PythonEngine"]
