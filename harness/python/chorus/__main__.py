"""The `bench` command. Timing workers and Slurm's jobs start this file by its path."""

import os
import signal
import sys


def main() -> None:
    from chorus import _native

    # Python's handler would wait until the command has ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.command(["bench", *sys.argv[1:]]))


if __name__ == "__main__":
    # The package may be on the path only in the notebook that started this process.
    sys.path.append(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    main()
