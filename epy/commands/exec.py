"""`epy exec`: any Epiphany ELF on the simulator."""

import argparse

from epy.commands.arguments import core_numbers


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE.elf", help="an executable for the Epiphany-III")
    parser.add_argument(
        "--target",
        type=core_numbers,
        default=[0],
        metavar="CORES",
        help="such as 3, 0,5, 4-7 or all (default: 0)",
    )
    parser.add_argument("--max-cycles", type=_cycles, metavar="N", help="give up after N simulated cycles")
    parser.add_argument("--stats", action="store_true", help="print cycles and event counts on stderr")
    parser.add_argument("--trace", action="store_true", help="print each instruction on stderr")


def main(args: argparse.Namespace) -> int:
    from epy.backends.bare_metal import execute  # a board has no simulator

    return execute(args.file, args.target, args.max_cycles, args.stats, args.trace)


def _cycles(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of cycles")
    return int(text)
