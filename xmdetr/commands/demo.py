"""`xmdetr demo`."""

import time
from dataclasses import dataclass
from pathlib import Path

from xmdetr.options.common import Options


@dataclass(frozen=True, kw_only=True)
class DemoOptions(Options):
    """Train a tiny English model on drawn scenes and teach it German. Nothing is downloaded."""

    # Where the scenes and runs go. Default: a new folder under runs/.
    output_dir: Path | None = None


def demo(options: DemoOptions) -> None:
    from xmdetr.demo.stages import run_stages

    run_stages(options.output_dir or Path("runs") / time.strftime("demo-%Y%m%d-%H%M%S"))
