"""Values as ePython prints them, and text as it reads it."""

import re
from typing import Any

import numpy as np


def shown(value: Any) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return f"{float(np.float32(value)):f}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(shown, value[0] if isinstance(value, tuple) else value))}]"
    return "NONE" if value is None else "" if isinstance(value, np.uint32) else str(value)


def joined(*values: Any) -> str:
    return "".join(map(shown, values))


def wrapped(number: int) -> int:
    return (number + 2**31) % 2**32 - 2**31


def typed_input(line: str) -> int | float | str:
    if re.fullmatch(r"[0-9]{1,100}", line):
        return wrapped(int(line))
    return float(line) if re.fullmatch(r"[0-9]{1,30}\.[0-9]*|\.[0-9]+", line) else line
