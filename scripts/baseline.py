"""`xmdetr baseline`, as a file that `torchrun` can launch."""

import sys

from xmdetr.cli import main

if __name__ == "__main__":
    main(["baseline", *sys.argv[1:]])
