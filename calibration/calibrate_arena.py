"""`qnav calibrate arena` as a script."""

import sys

from qnav.cli.main import main

if __name__ == "__main__":
    main(["calibrate", "arena", *sys.argv[1:]])
