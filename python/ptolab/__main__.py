"""The `ptolab` command of an installed package: starts the program that the package holds."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    package = Path(__file__).absolute().parent
    installed, built = package / "bin" / "ptolab", package.parents[1] / "ptolab"
    program = built if built.is_file() and not installed.exists() else installed
    os.environ.setdefault("PTOLAB_PYTHON", sys.executable)
    # Python ignores these, and the program would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(program, [str(program), *sys.argv[1:]])


if __name__ == "__main__":
    main()
