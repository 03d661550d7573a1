"""Give a code-switched question the text states that the English model gives the original."""

import torch
from torch import Tensor

from mdetr.models.mdetr import Mdetr
from xmdetr.batches.parallel import ParallelBatch, Side


class DistillationObjective:
    def __init__(self, student: Mdetr, teacher: Mdetr) -> None:
        self._student, self._teacher = student, teacher
        self.weights = {"words": 1.0, "pooled": 1.0}

    def __call__(self, batch: ParallelBatch) -> dict[str, Tensor]:
        with torch.no_grad():
            wanted = _summaries(self._teacher, batch.english)
        found = _summaries(self._student, batch.switched)
        return {name: (found[name] - wanted[name]).square().sum() for name in self.weights}


def _summaries(model: Mdetr, side: Side) -> dict[str, Tensor]:
    states = model.encode_text(side.tokens.ids, side.tokens.keep)
    return {"words": side.by_word(states), "pooled": side.tokens.mean(states)}
