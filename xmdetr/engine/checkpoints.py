"""The state of an unfinished run: what trains, its optimizer's moments, and where it stands."""

import json
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import xxhash
from safetensors import SafetensorError, safe_open

from mdetr.errors import UserError
from mdetr.weights import Weights, weights_hash
from xmdetr.files import check_format_version, written_whole

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
_KEPT = 2


@dataclass(frozen=True)
class Checkpoint:
    step: int
    tensors: Weights
    notes: dict[str, Any]


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._damaged: set[Path] = set()

    def paths(self) -> list[Path]:
        return sorted(self._folder.glob("step-*.safetensors"))

    def save(self, checkpoint: Checkpoint) -> None:
        tensors = {key: value.cpu().contiguous() for key, value in checkpoint.tensors.items()}
        metadata = {
            "format_version": str(FORMAT_VERSION),
            "step": str(checkpoint.step),
            "notes": json.dumps(checkpoint.notes),
        }
        metadata["hash"] = _hash(tensors, metadata)
        path = self._folder / f"step-{checkpoint.step:09}.safetensors"
        with written_whole(path) as scratch:
            safetensors.torch.save_file(tensors, scratch, metadata)
        self._damaged.discard(path)
        whole = [other for other in self.paths() if other not in self._damaged]
        for other in set(self.paths()) - set(whole[-_KEPT:]):
            other.unlink(missing_ok=True)

    def newest(self) -> Checkpoint | None:
        for path in reversed(self.paths()):
            if checkpoint := _read(path):
                return checkpoint
            self._damaged.add(path)
            log.warning("%s is damaged. Falling back to the checkpoint before it.", path)
        if self.paths():
            raise UserError(f"No checkpoint in {self._folder} is whole. Delete it to start afresh.")
        return None


def _hash(tensors: Weights, metadata: dict[str, str]) -> str:
    content = f"{weights_hash(tensors)}/{metadata['step']}/{metadata['notes']}"
    return xxhash.xxh3_128_hexdigest(content.encode())


def _read(path: Path) -> Checkpoint | None:
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
        check_format_version(int(metadata["format_version"]), FORMAT_VERSION, path)
        tensors = safetensors.torch.load_file(path)
        checkpoint = Checkpoint(int(metadata["step"]), tensors, json.loads(metadata["notes"]))
        return checkpoint if _hash(tensors, metadata) == metadata["hash"] else None
    except (SafetensorError, KeyError, ValueError):
        return None
