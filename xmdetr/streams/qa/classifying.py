"""Choose the answer, from the list or from the question's own choices."""

from collections import Counter

import torch
from torch import Tensor
from torch.nn import functional as F

from mdetr.config import UNIFIED_HEAD
from xmdetr.baselines.model import Baseline
from xmdetr.data.records import Question
from xmdetr.data.vqa_accuracy import accuracy_of_matches
from xmdetr.streams.qa.batches import QuestionBatch
from xmdetr.vqa.pictures import PictureEncoder


class AnswerObjective:
    def __init__(self, model: Baseline, encoder: PictureEncoder) -> None:
        self._model, self._encoder = model, encoder
        self.weights = {"answer": 1.0}

    def __call__(self, batch: QuestionBatch) -> dict[str, Tensor]:
        model, maps, questions = self._model, self._encoder(batch.pictures), batch.questions
        pictures = [maps[number] for number in batch.picture_of_question]
        fused = model.network(model.inputs(pictures, batch.tokens))
        listed, chosen = model.logits(fused.vector, [question.choices for question in questions])
        scores = torch.stack([self.soft_scores(question) for question in questions]).to(listed)
        if model.config.multi_label:
            loss = F.binary_cross_entropy_with_logits(listed, scores, reduction="sum")
        else:  # a question whose answers are all unlisted has no loss
            shares = scores / scores.sum(1, keepdim=True).clamp(min=1e-6)
            loss = F.cross_entropy(listed, shares, reduction="sum")
        for row, logits in chosen.items():
            right = (questions[row].choices or []).index(str(questions[row].answer))
            loss = loss - logits.log_softmax(0)[right]
        return {"answer": loss}

    def soft_scores(self, question: Question) -> Tensor:
        """[classes]: what each answer would score."""
        answers, said = self._model.answers, question.human_answers
        scores = torch.zeros(answers.sizes[UNIFIED_HEAD])
        counts = Counter(
            answers.class_of(UNIFIED_HEAD, one) for one in said or [str(question.answer)]
        )
        for index, count in counts.items():
            scores[index] = accuracy_of_matches(count, len(said)) if said else 1
        return scores[:-1]
