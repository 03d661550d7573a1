"""The losses on answers. B: questions."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from mdetr.config import ANSWER_TYPES, UNIFIED_HEAD

UNTYPED = -1


@dataclass(frozen=True)
class AnswerTargets:
    types: Tensor  # [B], an index into ANSWER_TYPES, or UNTYPED
    classes: dict[str, Tensor]  # [B] by head; its last class where it lacks the answer

    def scored(self) -> dict[str, Tensor]:
        """For each loss term, which questions [B] it covers."""
        if UNIFIED_HEAD in self.classes:
            return {"answer": torch.ones_like(self.types, dtype=torch.bool)}
        typed = {f"answer_{name}": self.types == index for index, name in enumerate(ANSWER_TYPES)}
        untyped = self.types == UNTYPED
        return {"answer_type": ~untyped, **typed, "answer_untyped": untyped}


def answer_losses(logits: dict[str, Tensor], targets: AnswerTargets) -> dict[str, Tensor]:
    """Cross-entropies, each summed over the questions that `targets.scored` gives it."""
    by_head = {
        head: F.cross_entropy(logits[head], classes, reduction="none")
        for head, classes in targets.classes.items()
    }
    if UNIFIED_HEAD in by_head:
        return {"answer": by_head[UNIFIED_HEAD].sum()}
    terms = {f"answer_{head}": losses for head, losses in by_head.items()}
    terms["answer_type"] = F.cross_entropy(
        logits["type"], targets.types.clamp(min=0), reduction="none"
    )
    terms["answer_untyped"] = _loss_over_any_type(logits, by_head, targets)
    return {name: (terms[name] * scored).sum() for name, scored in targets.scored().items()}


def _loss_over_any_type(
    logits: dict[str, Tensor], by_head: dict[str, Tensor], targets: AnswerTargets
) -> Tensor:
    """Minus the log probability of the answer, through any head that knows it."""
    knows = torch.stack([targets.classes[h] < logits[h].shape[1] - 1 for h in ANSWER_TYPES], 1)
    allowed = knows | ~knows.any(1, keepdim=True)
    joint = logits["type"].log_softmax(1) - torch.stack([by_head[h] for h in ANSWER_TYPES], 1)
    return -joint.masked_fill(~allowed, -torch.inf).logsumexp(1)
