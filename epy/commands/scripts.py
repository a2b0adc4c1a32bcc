"""Host scripts, for the verbs that run one and report on it."""

import re
import sys
import traceback

from epy.compiler.source import Source
from epy.device import note_script_failure
from epy.errors import kernels_frames

_OFFLOAD = re.compile(r"^[^#\n]*(@(\w+\.)?(offload|jit)\b|\b(offload|jit)\()", re.MULTILINE)


def uses_offload(source: Source) -> bool:
    """Whether the source is a host script, and not a program for the cores."""
    return bool(_OFFLOAD.search(source.text))


def print_failure(error: BaseException, filename: str) -> None:
    """Prints the traceback as Python would, had it run the script itself."""
    note_script_failure(error)
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename != filename:
        frames = frames.tb_next
    if frames is kernels_frames(frames):  # the message has those
        frames = None
    traceback.print_exception(type(error), error, frames)


def print_report(text: str) -> None:
    """Prints text that quotes a script, replacing the characters that the terminal lacks."""
    print(text.encode(sys.stdout.encoding, "replace").decode(sys.stdout.encoding))
