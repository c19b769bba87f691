"""`qnav evaluate` as a script. With no arguments: 30 trials of the shipped obstacle12 table."""

import sys

from qnav.cli.main import main

if __name__ == "__main__":
    main(["evaluate", *sys.argv[1:]])
