"""Make a code-switched question do what the original does in the English model."""

import torch
from torch import Tensor

from mdetr.config import ANSWER_TYPES, UNIFIED_HEAD
from mdetr.models.mdetr import Mdetr
from xmdetr.batches.parallel import ParallelBatch, Side
from xmdetr.batches.text_states import TextStates


class DistillationObjective:
    """The same text states, word by word and pooled, and the same answers.

    The answers are about a picture of noise. That needs no photo and costs little, yet shows what
    the frozen layers listen to, and that a word in three tokens speaks three times.
    """

    def __init__(
        self, student: Mdetr, teacher: Mdetr, teacher_states: TextStates, answer_weight: float
    ) -> None:
        self._student, self._teacher, self._teacher_states = student, teacher, teacher_states
        # The squared distances grow with the width.
        answers = answer_weight * student.config.hidden_dim
        self.weights = {"words": 1.0, "pooled": 1.0} | ({"answers": answers} if answers else {})

    def __call__(self, batch: ParallelBatch) -> dict[str, Tensor]:
        with torch.no_grad():
            wanted = self._outputs(self._teacher, self._teacher_states, batch.english, batch.noise)
        found = self._outputs(self._student, self._student.text_states, batch.switched, batch.noise)
        losses = {name: (found[name] - wanted[name]).square().sum() for name in ("words", "pooled")}
        if "answers" in wanted:
            losses["answers"] = (
                wanted["answers"].exp() * (wanted["answers"] - found["answers"])
            ).sum()
        return losses

    def _outputs(
        self, model: Mdetr, text_states: TextStates, side: Side, noise: Tensor
    ) -> dict[str, Tensor]:
        states = model.resizer(text_states(side.tokens.ids, side.tokens.keep))
        outputs = {"words": side.by_word(states), "pooled": side.tokens.mean(states)}
        if "answers" in self.weights:
            logits = model(list(noise), states, side.tokens.keep).answer_logits
            outputs["answers"] = _log_chances(logits)
        return outputs


def _log_chances(logits: dict[str, Tensor]) -> Tensor:
    """[questions, the answers of all heads]."""
    if UNIFIED_HEAD in logits:
        return logits[UNIFIED_HEAD].log_softmax(1)
    types = logits["type"].log_softmax(1).split(1, 1)
    heads = zip(types, ANSWER_TYPES, strict=True)
    return torch.cat([chance + logits[head].log_softmax(1) for chance, head in heads], 1)
