"""`qnav calibrate print` as a script."""

import sys

from qnav.cli.main import main

if __name__ == "__main__":
    main(["calibrate", "print", *sys.argv[1:]])
