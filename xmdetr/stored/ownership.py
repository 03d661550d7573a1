"""We replace only what we wrote, and put nothing where it would change a run or a pack."""

import os
from collections.abc import Callable
from pathlib import Path

from mdetr.errors import UserError
from xmdetr.stored.manifest import MANIFEST
from xmdetr.stored.run_config import RUN_FILES, is_run


def require_ours(path: Path, is_ours: Callable[[Path], bool], flag: str) -> None:
    if os.path.lexists(path) and not (path.exists() and is_ours(path)):
        raise UserError(
            f"{path} is in the way, and xmdetr did not write it. Move it, or choose another {flag}."
        )


def require_outside_runs(folder: Path) -> None:
    places = (folder.resolve(), *folder.resolve().parents)
    is_in_a_run = any(place.name in RUN_FILES and is_run(place.parent) for place in places)
    if is_in_a_run or (folder / MANIFEST).is_file():
        raise UserError(
            f"{folder} would be part of a pack, or of a run's own files. Choose another "
            "--output_dir."
        )
