"""Keeping a second job out of a run folder."""

import errno
import fcntl
import logging
from pathlib import Path
from typing import BinaryIO

from mdetr.errors import UserError

log = logging.getLogger(__name__)


def lock_folder(folder: Path) -> BinaryIO:
    """The lock lasts until the returned file is closed, or this process ends in any way."""
    file = (folder / ".lock").open("ab")
    try:
        # Loader processes would inherit a flock, and keep it for a while after a kill.
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno in (errno.EACCES, errno.EAGAIN):
            file.close()
            raise UserError(
                f"Another job is writing {folder}. Wait for it, or choose another --output_dir."
            ) from None
        log.warning("%s cannot be locked (%s). Run one job at a time on it.", folder, error)
    return file
