"""Name the hidden tokens of a text."""

from torch import Tensor
from torch.nn import functional as F

from xmdetr.streams.mlm.batches import MaskedBatch
from xmdetr.vqa.english_model import EnglishModel


class MlmObjective:
    def __init__(self, model: EnglishModel) -> None:
        self._model = model
        self.weights = {"mlm": 1.0}

    def logits(self, batch: MaskedBatch) -> Tensor:
        """[hidden tokens, embedding rows]. No other position is scored."""
        assert self._model.lm_head is not None
        states = self._model.text_states(batch.tokens.ids, batch.tokens.keep)
        hidden = states.flatten(0, 1).index_select(0, batch.positions)
        return self._model.lm_head(hidden, self._model.embedding)

    def __call__(self, batch: MaskedBatch) -> dict[str, Tensor]:
        return {"mlm": F.cross_entropy(self.logits(batch).float(), batch.rows, reduction="sum")}
