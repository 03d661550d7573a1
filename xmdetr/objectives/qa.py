"""Answer the question, and box what it talks about."""

from torch import Tensor

from mdetr.config import ANSWER_TYPES
from mdetr.losses.answers import answer_losses
from mdetr.losses.grounding import grounding_losses
from mdetr.losses.matching import WEIGHTS
from mdetr.models.mdetr import BoxLayers
from xmdetr.batches.pictures import PictureEncoder
from xmdetr.batches.questions import QuestionBatch
from xmdetr.batches.text_states import TextStates
from xmdetr.vqa.vqa_model import VqaModel


class QaObjective:
    def __init__(
        self,
        model: VqaModel,
        encoder: PictureEncoder,
        answer_weight: float,
        aux_loss: bool,
        text_states: TextStates | None = None,
    ) -> None:
        self._text_states = text_states or model.mdetr.text_states
        self._mdetr, self._encoder = model.mdetr, encoder
        self._box_layers: BoxLayers = "all" if aux_loss else "last"
        terms = ["answer", *(f"answer_{name}" for name in ("type", *ANSWER_TYPES, "untyped"))]
        self.weights = WEIGHTS | dict.fromkeys(terms, answer_weight)

    def __call__(self, batch: QuestionBatch) -> dict[str, Tensor]:
        maps = self._encoder(batch.pictures)
        prediction = self._mdetr(
            [maps[number] for number in batch.picture_of_question],
            self._mdetr.resizer(self._text_states(batch.tokens.ids, batch.tokens.keep)),
            batch.tokens.keep,
            self._box_layers if batch.boxes else "none",
        )
        losses = answer_losses(prediction.answer_logits, batch.answers)
        if batch.boxes:
            losses |= grounding_losses(prediction.grounding, batch.boxes)
        return losses
