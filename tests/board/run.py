"""Runs a command with EPY_DEVICE set to a stand-in board, and fails if the stand-in complains.

python tests/board/run.py --ssh -- python examples/mandelbrot.py
"""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from ssh_server import SshServer
from stand_in import RELEASES, StandIn


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", choices=RELEASES, default="2016.11", help="of the SDK")
    parser.add_argument("--chaos", type=int, metavar="SEED", help="for the simulator's chaos mode")
    parser.add_argument("--ssh", action="store_true", help="go through an OpenSSH server on loopback")
    parser.add_argument("--python", default=sys.executable, help="the board's Python, with --ssh")
    parser.add_argument("command", nargs="+", help="{device} stands for the device's name")
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        board = stack.enter_context(contextlib.closing(StandIn(options.release, options.chaos)))
        sdk = {"EPIPHANY_HOME": str(board.home), "EPIPHANY_HDF": ""}
        variables = sdk | {"EPY_DEVICE": "board"}
        if options.ssh:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            server = stack.enter_context(contextlib.closing(SshServer(folder, options.python, sdk)))
            variables = {"EPY_DEVICE": server.url, "PATH": f"{server.bin}:{os.environ['PATH']}"}
        command = [word.replace("{device}", variables["EPY_DEVICE"]) for word in options.command]
        status = subprocess.run(command, env=os.environ | variables).returncode
    for complaint in board.complaints:
        print(f"the stand-in complains: {complaint}", file=sys.stderr)
    return status or len(board.complaints) > 0


if __name__ == "__main__":
    sys.exit(main())
