"""metrics.jsonl, validation.jsonl and TensorBoard."""

import json
import os
from pathlib import Path
from statistics import fmean
from typing import Any

from torch.utils.tensorboard import SummaryWriter

from xmdetr.files import unwritable

_METRICS, _VALIDATION = "metrics.jsonl", "validation.jsonl"


class Metrics:
    """Gathers each stream's steps, and writes their means when flushed."""

    def __init__(self, folder: Path, step: int, state: dict[str, Any] | None) -> None:
        """With the `state_dict` of a checkpoint, all that was logged after it is dropped."""
        self._folder = folder
        self._pending: dict[str, list[dict[str, float]]] = state["pending"] if state else {}
        for name in (_METRICS, _VALIDATION):
            with (folder / name).open("ab") as file:
                file.truncate(min(file.tell(), state["sizes"][name] if state else 0))
        self._board = SummaryWriter(str(folder / "tensorboard"), purge_step=step + 1)

    def add(self, stream: str, row: dict[str, float]) -> None:
        """`row` has step, lr, samples and seconds, and any values to average."""
        self._pending.setdefault(stream, []).append(row)

    def flush(self) -> None:
        for stream, rows in sorted(self._pending.items(), key=lambda item: item[1][-1]["step"]):
            names = dict.fromkeys(name for row in rows for name in row)
            means = {name: fmean(row[name] for row in rows if name in row) for name in names}
            del means["step"]
            rate = means.pop("samples") / means.pop("seconds")
            samples = sum(row["samples"] for row in rows)
            values = {**means, "lr": rows[-1]["lr"], "samples": samples, "samples_per_s": rate}
            self._write(_METRICS, int(rows[-1]["step"]), stream, values)
        self._pending = {}

    def add_validation(self, step: int, scores: dict[str, float]) -> None:
        self._write(_VALIDATION, step, "validation", scores)

    def state_dict(self) -> dict[str, Any]:
        sizes = {}
        for name in (_METRICS, _VALIDATION):
            with (self._folder / name).open("ab") as file:
                os.fsync(file.fileno())
                sizes[name] = file.tell()
        self._board.flush()
        return {"pending": self._pending, "sizes": sizes}

    def close(self) -> None:
        self._board.close()

    def _write(self, name: str, step: int, stream: str, values: dict[str, float]) -> None:
        path = self._folder / name
        try:
            with path.open("a", encoding="utf-8") as file:
                file.write(json.dumps({"step": step, "stream": stream, **values}) + "\n")
        except OSError as error:
            raise unwritable(path, error) from None
        for key, value in values.items():
            self._board.add_scalar(f"{stream}/{key}", value, step)
