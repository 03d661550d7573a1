"""The options of the commands that need no trained model."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class DemoOptions:
    """Train a tiny English model on drawn scenes and teach it German. Nothing is downloaded."""

    # Where the scenes and runs go. Default: a new folder under runs/.
    output_dir: Path | None = None
