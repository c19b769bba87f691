"""`qnav deploy` as a script."""

import sys

from qnav.cli.main import main

if __name__ == "__main__":
    main(["deploy", *sys.argv[1:]])
