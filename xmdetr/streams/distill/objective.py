"""Make a code-switched question do what the original does in the English model."""

import torch
from torch import Tensor

from xmdetr.streams.distill.batches import ParallelBatch, Side
from xmdetr.vqa.english_model import EnglishModel, TextStates


class DistillationObjective:
    """The same text states, word by word and pooled, and the same answers.

    The answers are about a made-up picture. That needs no photo and costs little, yet shows what
    the frozen layers listen to, and that a word in three tokens speaks three times.
    """

    def __init__(
        self,
        student: EnglishModel,
        teacher: EnglishModel,
        teacher_states: TextStates,
        answer_weight: float,
    ) -> None:
        self._student, self._teacher, self._teacher_states = student, teacher, teacher_states
        self.weights = {k: v for k, v in student.trace_weights(answer_weight).items() if v}

    def __call__(self, batch: ParallelBatch) -> dict[str, Tensor]:
        with torch.no_grad():
            pictures = self._teacher.stand_in_pictures(batch.update, batch.picture_seeds)
            wanted = self._outputs(self._teacher, self._teacher_states, batch.english, pictures)
        found = self._outputs(
            self._student, self._student.question_states, batch.switched, pictures
        )
        return {
            name: (wanted[name].exp() * (wanted[name] - found[name])).sum()
            if name == "answers"
            else (found[name] - wanted[name]).square().sum()
            for name in self.weights
        }

    def _outputs(
        self, model: EnglishModel, question_states: TextStates, side: Side, pictures: list[Tensor]
    ) -> dict[str, Tensor]:
        tokens, ask = side.tokens, "answers" in self.weights
        trace = model.trace(pictures, question_states(tokens.ids, tokens.keep), tokens.keep, ask)
        outputs = {name: side.by_word(states) for name, states in trace.states.items()}
        outputs["pooled"] = tokens.mean(trace.states["words"])
        return outputs if trace.answers is None else outputs | {"answers": trace.answers}
