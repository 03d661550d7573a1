"""`xmdetr submit`, as a file to run from a checkout."""

import sys

from xmdetr.cli import main

if __name__ == "__main__":
    main(["submit", *sys.argv[1:]])
