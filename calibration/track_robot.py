"""`qnav track` as a script."""

import sys

from qnav.cli.main import main

if __name__ == "__main__":
    main(["track", *sys.argv[1:]])
