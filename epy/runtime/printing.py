"""What kernels print."""

import os
import sys
import threading

_lock = threading.Lock()
_amid_line: list[int] = []  # the core whose line has no end yet, if any


def show(core: int, text: str) -> None:
    """With EPY_LABEL=1, each line begins with its core's number."""
    with _lock:
        if text and os.environ.get("EPY_LABEL") == "1":
            label, is_ended = f"[{core}] ", text.endswith("\n")
            start = "" if _amid_line == [core] else "\n" * len(_amid_line) + label
            text = start + text.removesuffix("\n").replace("\n", f"\n{label}") + "\n" * is_ended
            _amid_line[:] = [] if is_ended else [core]
    print(text, end="", flush=True, file=sys.stdout)
