"""metrics.jsonl, validation.jsonl and TensorBoard."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import fmean
from typing import Any

from torch.utils.tensorboard import SummaryWriter

from xmdetr.files import unwritable

_METRICS, _VALIDATION, _BOARD = "metrics.jsonl", "validation.jsonl", "tensorboard"


class Metrics:
    """Gathers each stream's steps, and writes their means when flushed."""

    def __init__(self, folder: Path, step: int, state: dict[str, Any] | None) -> None:
        """With the `state_dict` of a checkpoint, all that was logged after it is dropped."""
        self._folder = folder
        self._pending: dict[str, list[dict[str, float]]] = state["pending"] if state else {}
        self._sizes = {}  # up to the last complete write
        for name in (_METRICS, _VALIDATION):
            with _writing(folder / name), (folder / name).open("ab") as file:
                self._sizes[name] = min(file.tell(), state["sizes"][name] if state else 0)
                file.truncate(self._sizes[name])
        with _writing(folder / _BOARD):
            self._board = SummaryWriter(str(folder / _BOARD), purge_step=step + 1 if state else 0)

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
            del self._pending[stream]

    def add_validation(self, step: int, scores: dict[str, float]) -> None:
        self._write(_VALIDATION, step, "validation", scores)

    def state_dict(self) -> dict[str, Any]:
        for name in self._sizes:
            with _writing(self._folder / name), (self._folder / name).open("ab") as file:
                os.fsync(file.fileno())
        return {"pending": self._pending, "sizes": self._sizes}

    def close(self) -> None:
        with suppress(OSError):  # all was flushed, or its failure has been raised
            self._board.close()

    def _write(self, name: str, step: int, stream: str, values: dict[str, float]) -> None:
        line = json.dumps({"step": step, "stream": stream, **values}).encode() + b"\n"
        with _writing(self._folder / name), (self._folder / name).open("ab") as file:
            file.write(line)
        with _writing(self._folder / _BOARD):
            for key, value in values.items():
                self._board.add_scalar(f"{stream}/{key}", value, step)
            self._board.flush()
        self._sizes[name] += len(line)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise unwritable(path, error) from None
