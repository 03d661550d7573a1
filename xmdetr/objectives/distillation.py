"""Give a code-switched question the text states that the English model gives the original."""

import torch
from torch import Tensor

from mdetr.models.mdetr import Mdetr
from xmdetr.batches.parallel import ParallelBatch, Side
from xmdetr.batches.text_states import TextStates


class DistillationObjective:
    def __init__(self, student: Mdetr, teacher: Mdetr, teacher_states: TextStates) -> None:
        self._student, self._teacher, self._teacher_states = student, teacher, teacher_states
        self.weights = {"words": 1.0, "pooled": 1.0}

    def __call__(self, batch: ParallelBatch) -> dict[str, Tensor]:
        with torch.no_grad():
            wanted = _summaries(self._teacher, self._teacher_states, batch.english)
        found = _summaries(self._student, self._student.text_states, batch.switched)
        return {name: (found[name] - wanted[name]).square().sum() for name in self.weights}


def _summaries(model: Mdetr, text_states: TextStates, side: Side) -> dict[str, Tensor]:
    states = model.resizer(text_states(side.tokens.ids, side.tokens.keep))
    return {"words": side.by_word(states), "pooled": side.tokens.mean(states)}
