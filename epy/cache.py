"""Where epy keeps what it can rebuild."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """The user's cache folder for epy. It may not exist, or be writable."""
    if chosen := os.environ.get("EPY_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "epy"
