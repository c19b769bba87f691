"""`qnav calibrate motors` as a script."""

import sys

from qnav.cli.main import main

if __name__ == "__main__":
    main(["calibrate", "motors", *sys.argv[1:]])
