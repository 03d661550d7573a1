"""Write the English question, and point at where each word comes from."""

from typing import ClassVar

from torch import Tensor
from torch.nn import functional as F

from xmdetr.restating.network import END
from xmdetr.restating.restater import Restater
from xmdetr.streams.restate.batches import UNSCORED, PairBatch


class RestatingObjective:
    weights: ClassVar = {"words": 1.0, "pointer": 0.5}

    def __init__(self, restater: Restater) -> None:
        self._restater = restater

    def __call__(self, batch: PairBatch) -> dict[str, Tensor]:
        network = self._restater.network
        memory = network.read(self._restater.evidence(batch.questions))
        so_far = F.pad(batch.wanted[:, :-1].clamp(min=END), (1, 0), value=END)
        logits, pointer = network.write(memory, so_far)
        words = F.cross_entropy(
            logits.flatten(0, 1), batch.wanted.flatten(), ignore_index=UNSCORED, reduction="sum"
        )
        on_source = pointer.masked_fill(~batch.sources, -1e4).logsumexp(2)
        return {"words": words, "pointer": -(on_source * batch.sources.any(2)).sum()}
