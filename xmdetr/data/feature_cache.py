"""Backbone outputs on disk, bounded in size and shared by concurrent jobs.

There is no index to lock or to damage: an entry is one file, which appears whole or not at all.
"""

import logging
import os
from contextlib import suppress
from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor

from mdetr.errors import UserError
from xmdetr.files import written_whole

log = logging.getLogger(__name__)

_HEADROOM = 0.1  # of the limit; a process writes this much between two looks at the total


class FeatureCache:
    def __init__(self, folder: Path, max_bytes: float) -> None:
        self._folder, self._max_bytes = folder, max_bytes
        self._room = 0.0

    def get(self, key: str) -> Tensor | None:
        path = self._path(key)
        try:
            features = safetensors.torch.load(path.read_bytes())["features"]
        except (OSError, SafetensorError):
            return None
        with suppress(OSError):
            os.utime(path)  # marks it as recently used
        return features

    def put(self, key: str, features: Tensor) -> None:
        content = safetensors.torch.save({"features": features.cpu().contiguous()})
        if len(content) > self._max_bytes:
            return
        try:
            if len(content) > self._room:
                self._room = max(_HEADROOM * self._max_bytes, len(content))
                self._shrink_to(self._max_bytes - self._room)
            self._room -= len(content)
            with written_whole(self._path(key), durable=False) as scratch:
                scratch.write_bytes(content)
        except (UserError, OSError) as error:
            log.warning("%s Going on without caching picture features.", error)
            self._max_bytes = 0

    def _path(self, key: str) -> Path:
        return self._folder / key[:2] / f"{key}.safetensors"

    def _shrink_to(self, num_bytes: float) -> None:
        """Delete the least recently used files, those that killed writers left included."""
        entries = []
        for path in self._folder.glob("*/*"):
            with suppress(FileNotFoundError):  # another job may be deleting too
                status = path.stat()
                entries.append((status.st_mtime_ns, status.st_size, path))
        for _, size, path in sorted(entries, reverse=True):
            num_bytes -= size
            if num_bytes < 0:
                path.unlink(missing_ok=True)
