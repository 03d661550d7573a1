"""Answer the question, and box what it talks about if the model can."""

from torch import Tensor

from xmdetr.streams.qa.batches import QuestionBatch
from xmdetr.vqa.english_model import EnglishModel, TextStates
from xmdetr.vqa.pictures import PictureEncoder


class QaObjective:
    def __init__(
        self,
        model: EnglishModel,
        encoder: PictureEncoder,
        answer_weight: float,
        aux_loss: bool,
        question_states: TextStates | None = None,
    ) -> None:
        self._question_states = question_states or model.question_states
        self._model, self._encoder, self._aux_loss = model, encoder, aux_loss
        self.weights = model.qa_weights(answer_weight)

    def __call__(self, batch: QuestionBatch) -> dict[str, Tensor]:
        maps, tokens = self._encoder(batch.pictures), batch.tokens
        pictures = [maps[number] for number in batch.picture_of_question]
        states = self._question_states(tokens.ids, tokens.keep)
        return self._model.qa_losses(pictures, states, tokens.keep, batch.targets, self._aux_loss)
