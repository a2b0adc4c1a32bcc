"""Arguments that several verbs take."""

import argparse
import re

from epy.machine.protocol import CORES


def core_numbers(text: str) -> list[int]:
    cores: set[int] = set()
    for part in (f"0-{CORES - 1}" if text == "all" else text).split(","):
        found = re.fullmatch(r"(\d{1,2})(?:-(\d{1,2}))?", part.strip())
        if not found or not int(found[1]) <= int(found[2] or found[1]) < CORES:
            raise argparse.ArgumentTypeError(
                f"{part!r} is not a core or a range of cores within 0-{CORES - 1}"
            )
        cores.update(range(int(found[1]), int(found[2] or found[1]) + 1))
    return sorted(cores)
