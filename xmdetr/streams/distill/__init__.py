"""The English model as a teacher of the model that learns a language."""

from collections.abc import Iterator, Sequence
from random import Random

import torch

from xmdetr.data.records import Question
from xmdetr.data.sampling import in_batches
from xmdetr.engine.loader import load
from xmdetr.engine.stream import Stream, Validation
from xmdetr.streams.builder import Builder
from xmdetr.streams.distill.batches import ParallelBatch, ParallelSource
from xmdetr.streams.distill.objective import DistillationObjective
from xmdetr.streams.job import Job
from xmdetr.streams.switching import SwitchedQuestions
from xmdetr.vqa.english_model import EnglishModel

_SHARED_BY = 4  # about so many runs read the same English model's cached states


class Distillation(Builder):
    def __init__(
        self,
        job: Job,
        *,
        english: SwitchedQuestions,
        english_rate: float,
        reorder_rate: float,
        answer_kl_coef: float,
        max_steps: int,
    ) -> None:
        self._job, self.english, self._rates = job, english, (english_rate, reorder_rate)
        self._answer_weight, self._num_steps = answer_kl_coef, max_steps

    def stream(self, model: EnglishModel) -> Stream | None:
        job, english, questions = self._job, self.english, self.english.questions
        if (teacher := english.teacher(model)) is None:
            return None
        sampler = questions.sampler(1, job.seed + 1)  # in another order than the QA stream
        self._source = ParallelSource(
            questions.table,
            sampler,
            teacher.tokenizer,
            model.tokenizer,
            english.switcher,
            *self._rates,
            job,
        )
        steps = _SHARED_BY * self._num_steps * job.ranks.size
        states = teacher.frozen_question_states(
            lambda: questions.frozen_text_states(
                teacher, teacher.question_states, english.teacher_hash, steps
            )
        )
        objective = DistillationObjective(model, teacher, states, self._answer_weight)

        def validate() -> dict[str, float]:
            """Closeness is minus the words' loss, on held-out questions."""
            totals = torch.zeros(2)
            for batch in self.fully_switched(questions.held_out):
                totals += torch.tensor([objective(batch)["words"].item(), batch.counts["words"]])
            distance, num_words = job.ranks.sum_(totals).tolist()
            return {"closeness": -distance / num_words}

        return Stream("distill", self._source, objective, Validation(validate, "closeness"))

    def fully_switched(self, questions: Sequence[Question]) -> Iterator[ParallelBatch]:
        """This rank's batches, once it is built. The caller's loop has no gradients."""
        ranks = self._job.ranks
        pairs = [(q.text, self.english.switcher(q.text, 1, Random(q.id))) for q in questions]
        own = in_batches(pairs, self._job.batch_size)[ranks.rank :: ranks.size]
        with torch.no_grad(), ranks.hardware.autocast():
            yield from load(own, self._source.collate, ranks)
