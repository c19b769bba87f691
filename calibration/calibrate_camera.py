"""`qnav calibrate camera` as a script."""

import sys

from qnav.cli.main import main

if __name__ == "__main__":
    main(["calibrate", "camera", *sys.argv[1:]])
