"""The English model as a teacher of the model that learns a language."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random

import numpy as np
import torch

from mdetr.errors import UserError
from mdetr.weights import weights_hash
from xmdetr.batches.parallel import ParallelBatch, ParallelSource, Side
from xmdetr.data.records import Question
from xmdetr.data.sampling import EpochSampler, in_batches
from xmdetr.engine.loader import load
from xmdetr.engine.stream import Stream
from xmdetr.engine.trainer import Validation
from xmdetr.language import bridge
from xmdetr.language.code_switching import CodeSwitcher
from xmdetr.objectives.distillation import DistillationObjective
from xmdetr.options import TrainOptions
from xmdetr.recipes.job import Job
from xmdetr.recipes.question_stream import QuestionSet
from xmdetr.stored.identity import Input
from xmdetr.vqa.english_model import EnglishModel
from xmdetr.vqa.loading import load_english_of

log = logging.getLogger(__name__)

_SHARED_BY = 4  # about so many runs read the same English model's cached states


@dataclass(frozen=True)
class Teacher:
    model: EnglishModel
    text_encoder_hash: str


def load_teacher(model: EnglishModel, options: TrainOptions, job: Job) -> Teacher | None:
    """None for a published xMDETR file, unless --english_model names its English model."""
    assert model.base is not None
    teacher = load_english_of(model.base, model.answers, options)
    if teacher is None:
        if options.distill_share and not (options.qa_share or options.mlm_share):
            raise UserError("Distillation needs the English model. Give it as --english_model.")
        log.info("%s names no English model. To distil, give --english_model.", options.load)
        return None
    assert teacher.base is not None
    job.inputs["English model"] = Input(teacher.base.hash)
    text_encoder_hash = weights_hash(teacher.text_encoder.state_dict())
    teacher.requires_grad_(False).place(job.ranks.hardware.device, job.ranks.hardware.dtype)
    return Teacher(teacher, text_encoder_hash)


class Distillation:
    def __init__(
        self,
        model: EnglishModel,
        english: Teacher,
        questions: QuestionSet,
        switcher: CodeSwitcher,
        options: TrainOptions,
        job: Job,
    ) -> None:
        teacher = english.model
        self._model, self._teacher, self._questions = model, teacher, questions
        self._switcher, self._job = switcher, job
        # A question's text tells of its picture, even if the picture is never seen.
        job.pictures |= questions.picture_ids()
        table, per_update = questions.table, job.run.samples_per_update
        seed = job.options.seed + 1  # in another order than the QA stream
        sampler = EpochSampler(questions.indices, table.picture_numbers, 1, per_update, seed)
        self._source = ParallelSource(
            table,
            sampler,
            teacher.tokenizer,
            model.tokenizer,
            switcher,
            options,
            job.ranks,
        )
        num_reads = _SHARED_BY * options.max_steps * per_update
        states = teacher.frozen_question_states(
            lambda: questions.frozen_text_states(
                teacher, teacher.question_states, english.text_encoder_hash, num_reads
            )
        )
        self._objective = DistillationObjective(model, teacher, states, options.answer_kl_coef)

    def stream(self, share: float) -> Stream:
        return Stream("distill", self._source, self._objective, share)

    def validation(self, every: int) -> Validation:
        """Closeness is minus the words' loss, on held-out questions."""

        def run() -> dict[str, float]:
            totals = torch.zeros(2)
            for batch in self._switched(self._questions.held_out):
                distance = self._objective(batch)["words"].item()
                totals += torch.tensor([distance, batch.counts["words"]])
            distance, num_words = self._job.ranks.sum_(totals).tolist()
            return {"closeness": -distance / num_words}

        return Validation(run, "closeness", every)

    def start_bridge(self, num_questions: int) -> None:
        """Fit the bridge's map to the two models' states there, aligned word by word."""
        indices = np.random.default_rng(0).permutation(self._questions.indices)[:num_questions]
        linear = self._model.bridge_map
        size = linear.in_features + 1
        total = torch.zeros(size, size + linear.out_features, dtype=torch.double)

        def states(model: EnglishModel, side: Side) -> torch.Tensor:
            return side.by_word(model.states_at_bridge(side.tokens.ids, side.tokens.keep))

        for batch in self._switched([self._questions.table[index] for index in indices]):
            real = batch.english.words.any(2)
            aligned = states(self._model, batch.switched), states(self._teacher, batch.english)
            total += bridge.moments(*(side[real] for side in aligned)).cpu()
        bridge.fit_map(linear, self._job.ranks.sum_(total))

    def _switched(self, questions: Sequence[Question]) -> Iterator[ParallelBatch]:
        """This rank's batches, with every word swapped. The caller's loop has no gradients."""
        ranks = self._job.ranks
        pairs = [(q.text, self._switcher(q.text, 1, Random(q.id))) for q in questions]
        own = in_batches(pairs, self._job.options.batch_size)[ranks.rank :: ranks.size]
        with torch.no_grad(), ranks.hardware.autocast():
            yield from load(own, self._source.collate, ranks)
