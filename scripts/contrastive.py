"""`xmdetr contrastive`, as a file that `torchrun` can launch."""

import sys

from xmdetr.cli import main

if __name__ == "__main__":
    main(["contrastive", *sys.argv[1:]])
