"""From question files to a training stream and a validation."""

import logging
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor

from mdetr.errors import UserError
from xmdetr.batches.pictures import PictureEncoder, PictureReader, feature_cache
from xmdetr.batches.questions import QuestionSource
from xmdetr.batches.text_states import StoredStates, TextStates, is_worth_storing
from xmdetr.batches.tokens import MAX_QUESTION_TOKENS, Tokens, pad_tokens
from xmdetr.data.locations import require_pictures
from xmdetr.data.question_table import QuestionTable
from xmdetr.data.records import Question, picture_id
from xmdetr.data.sampling import EpochSampler, hold_out, updates_per_epoch
from xmdetr.engine.loader import load
from xmdetr.engine.stream import Stream
from xmdetr.engine.trainer import Validation
from xmdetr.evaluation.predict import predict
from xmdetr.evaluation.scores import Answers, match_rate, true_answers
from xmdetr.language.code_switching import CodeSwitcher
from xmdetr.objectives.qa import QaObjective
from xmdetr.options import QaOptions
from xmdetr.recipes.job import Job
from xmdetr.stored import identity
from xmdetr.stored.identity import Input
from xmdetr.vqa.answering_model import AnsweringModel
from xmdetr.vqa.english_model import EnglishModel

log = logging.getLogger(__name__)

_HELD_OUT_SHARE = 0.05
_SAMPLED_QUESTIONS, _SAMPLED_PICTURES = 256, 32
_FEW_PICTURES = 1000  # then the cache can hold every one at every training scale


class QuestionSet:
    """Questions that have been read and checked, before any model is built."""

    def __init__(
        self,
        name: str,
        files: Sequence[tuple[Path, Sequence[Path]]],
        options: QaOptions,
        job: Job,
        val_size: int = 0,
        with_pictures: bool = True,
    ) -> None:
        self._name, self._options, self._job = name, options, job
        self.table = table = QuestionTable(files, options.cache_dir)
        names = identity.names_of(*(file for file, _ in files))
        job.inputs[f"{name} questions"] = Input(table.fingerprint, names)
        self._picture_ids, self._sampled = None, np.arange(0)
        if with_pictures:
            table.require_answers()
            pictures = [f"{options.vg_img_path}/{picture}" for picture in table.pictures]
            require_pictures(pictures, table.name, "vg_img_path")
            self._picture_ids = job.picture_ids(pictures)
            job.inputs[f"{name} pictures"] = Input(self._picture_ids.of(), is_streamed=True)
        self.indices, held = np.arange(len(table)), np.arange(0)
        if val_size:
            self.indices, held = hold_out(table.picture_numbers, val_size, _HELD_OUT_SHARE)
            if not len(held):
                raise UserError(
                    f"{table.name} has one picture, too few to validate. Use --eval_every 0."
                )
        self.held_out = [table[index] for index in held]
        self.updates_per_epoch = updates_per_epoch(len(self.indices), job.run.samples_per_update)

    def texts(self) -> Iterator[str]:
        return (self.table[index].text for index in self.indices)

    def picture_ids(self) -> set[str]:
        numbers = np.unique(self.table.picture_numbers[self.indices])
        return {picture_id(self.table.pictures[number]) for number in numbers}

    @torch.no_grad()
    def sample(self, model: AnsweringModel) -> tuple[list[Tensor], Tokens]:
        """Some pictures' features and some questions' tokens, the same on every call."""
        self._require_short(model)
        indices = np.random.default_rng(0).permutation(self.indices)[:_SAMPLED_QUESTIONS]
        self._sampled = indices[:_SAMPLED_PICTURES]
        sample, ranks = [self.table[index] for index in indices], self._job.ranks
        encoder = PictureEncoder(model, ranks.hardware, feature_cache(self._options))
        paths = [self._options.vg_img_path / q.picture for q in sample[:_SAMPLED_PICTURES]]
        maps = encoder.features(list(load(paths, PictureReader(encoder).read, ranks)))
        rows = [model.tokenizer.encode(question.text).ids for question in sample]
        (tokens,) = load([rows], pad_tokens, ranks)
        return maps, tokens

    def frozen_text_states(
        self, model: AnsweringModel, encode: TextStates, encoder_hash: str, num_reads: float
    ) -> TextStates:
        """For a frozen text encoder that will read that many of these questions."""
        if not is_worth_storing(len(self.indices), num_reads):
            return encode
        self._require_short(model)
        texts = (model.tokenizer.encode(text).ids for text in self.texts())
        cache = feature_cache(self._options)
        return StoredStates(encode, encoder_hash, texts, cache, self._job.ranks)

    def stream(
        self,
        model: EnglishModel,
        share: float = 1,
        switcher: CodeSwitcher | None = None,
        question_states: TextStates | None = None,
    ) -> Stream:
        options, (source, encoder) = self._options, self.source(model, switcher)
        model.answers.require_known(self.table.answer_counts(), self.table.name)
        objective = QaObjective(
            model, encoder, options.qa_loss_coef, options.aux_loss, question_states
        )
        return Stream(self._name, source, objective, share)

    def source(
        self, model: AnsweringModel, switcher: CodeSwitcher | None = None
    ) -> tuple[QuestionSource, PictureEncoder]:
        options, job, table = self._options, self._job, self.table
        self._require_short(model)
        if unlisted := model.count_unlearnable(table.answer_counts()):
            log.info(
                "%d of the answers in %s are not listed, so cannot be learnt.", unlisted, table.name
            )
        job.pictures |= self.picture_ids()
        grouping = (table.picture_numbers, options.questions_per_picture)
        sampler = EpochSampler(self.indices, *grouping, job.run.samples_per_update, options.seed)
        is_augmented = options.augment and not model.sight.is_square
        views_recur = not is_augmented or len(table.pictures) <= _FEW_PICTURES
        features = feature_cache(options) if views_recur else None
        encoder = PictureEncoder(model, job.ranks.hardware, features, rough=is_augmented)
        reader = PictureReader(encoder)
        source = QuestionSource(
            table, sampler, model, reader, switcher, options, job.ranks, self._pictures_id
        )
        return source, encoder

    def _pictures_id(self, indices: np.ndarray) -> str:
        places = self.table.picture_numbers[np.concatenate([indices, self._sampled])]
        return self._picture_ids.of(places) if self._picture_ids else ""

    def _require_short(self, model: AnsweringModel) -> None:
        limit, table = min(self._options.max_seq_length, MAX_QUESTION_TOKENS), self.table
        for question in table.longer_than(limit - 3):  # a token takes at least a byte
            if len(model.tokenizer.encode(question.text)) > limit:
                raise UserError(
                    f"{table.name}: question {question.id} has over {limit} tokens. Shorten it, "
                    f"or raise --max_seq_length, up to {MAX_QUESTION_TOKENS}."
                )


def answer_validation(
    model: AnsweringModel,
    questions: Sequence[Question],
    every: int,
    job: Job,
    at_start: bool = False,
    originals: tuple[EnglishModel, Sequence[Question]] | None = None,
) -> Validation:
    """Chooses by accuracy, or by agreement if given the English model and its questions."""
    options, ranks = job.options, job.ranks

    def answers(answerer: AnsweringModel, asked: Sequence[Question]) -> dict[str, str]:
        encoder = PictureEncoder(answerer, ranks.hardware, feature_cache(options))
        unboxed = [replace(question, boxes=None) for question in asked]
        return predict(encoder, unboxed, options.vg_img_path, options.batch_size, ranks).answers

    @cache
    def wanted() -> dict[str, Answers]:
        english = {"agreement": answers(*originals)} if originals else {}
        return {**english, "accuracy": true_answers(questions)}

    def run() -> dict[str, float]:
        found = answers(model, questions)
        return {name: match_rate(questions, found, right) for name, right in wanted().items()}

    pictures = sorted({question.picture for question in questions})
    job.validation_pictures |= set(map(picture_id, pictures))
    paths = [options.vg_img_path / picture for picture in pictures]
    read = (
        {} if model.reads_stored_features else {"validation pictures": job.picture_ids(paths).of()}
    )
    return Validation(run, "agreement" if originals else "accuracy", every, at_start, read)
