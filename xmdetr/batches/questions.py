"""Training batches of questions, with their pictures, answers and boxes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor

from mdetr.augmentation import random_short_side, random_view
from mdetr.pictures import Region
from xmdetr.batches.pictures import Picture, PictureReader, open_picture
from xmdetr.batches.tokens import Tokens, encode_question, pad_tokens
from xmdetr.data.question_table import QuestionTable
from xmdetr.data.records import NamedBox, Question
from xmdetr.data.sampling import Draw, EpochSampler, in_batches, share_of
from xmdetr.engine.ranks import Ranks
from xmdetr.language.code_switching import CodeSwitcher, scheduled_ratio
from xmdetr.options import QaOptions
from xmdetr.vqa.answering_model import AnsweringModel

WHOLE_PICTURE = (0.0, 0.0, 1.0, 1.0)


@dataclass(frozen=True)
class QuestionBatch:
    pictures: list[Picture]
    picture_of_question: list[int]
    tokens: Tokens
    targets: Any  # the model's own `qa_targets`
    counts: dict[str, int]
    questions: list[Question]

    @property
    def num_samples(self) -> int:
        return len(self.picture_of_question)


@dataclass(frozen=True)
class Shown:
    """Questions that share one view of a picture."""

    picture: Picture
    region: Region
    questions: Sequence[Question]


@dataclass(frozen=True)
class QuestionSource:
    table: QuestionTable
    sampler: EpochSampler
    model: AnsweringModel
    reader: PictureReader
    switcher: CodeSwitcher | None
    options: QaOptions
    ranks: Ranks
    pictures_id: Callable[[np.ndarray], str]  # of the pictures of these samples

    def plans(self, first: int, total: int) -> Iterator[tuple[float, Sequence[Draw]]]:
        for update, draws in enumerate(self.sampler.updates(first), first):
            ratio = scheduled_ratio(update / max(1, total - 1))
            yield ratio, share_of(draws, self.ranks.rank, self.ranks.size)

    def inputs_read(self, updates: int) -> dict[str, str]:
        return {"pictures": self.pictures_id(self.sampler.drawn(updates))}

    def build(self, plan: tuple[float, Sequence[Draw]]) -> list[QuestionBatch]:
        ratio, draws = plan
        return [
            collate_questions(
                [self._show(list(group), ratio) for _, group in groupby(batch, lambda d: d.group)],
                self.model,
            )
            for batch in in_batches(draws, self.options.batch_size)
        ]

    def _show(self, draws: list[Draw], ratio: float) -> Shown:
        # The view depends on the whole group, wherever a batch or a rank's share cuts it.
        group = {index: self.table[index] for index in draws[0].group}
        questions = [self._switch(group[draw.index], draw, ratio) for draw in draws]
        path: Path = self.options.vg_img_path / questions[0].picture
        if not self.options.augment or self.model.sight.is_square:
            return Shown(self.reader.read(path), WHOLE_PICTURE, questions)
        random = Random(f"view/{self.options.seed}/{draws[0].epoch}/{draws[0].group[0]}")
        if any(question.boxes is None for question in group.values()):
            # Nobody marked what matters in the picture, so it is not cropped.
            short_side = random_short_side(self.reader.picture_size, random)
            return Shown(self.reader.read(path, short_side), WHOLE_PICTURE, questions)
        keep = _corners([box for question in group.values() for box in question.boxes or []])
        view = random_view(open_picture(path), self.reader.picture_size, keep, random)
        return Shown(Picture(view.pixels), view.region, questions)

    def _switch(self, question: Question, draw: Draw, ratio: float) -> Question:
        if self.switcher is None:
            return question
        random = Random(f"switch/{self.options.seed}/{draw.epoch}/{draw.index}")
        return switch_question(question, self.switcher, ratio, random)


def switch_question(
    question: Question, switcher: CodeSwitcher, ratio: float, random: Random
) -> Question:
    spans = [span for box in question.boxes or [] for span in box.spans]
    switched = switcher(question.text, ratio, random, spans)
    boxes = question.boxes and [
        NamedBox(box.xyxy, [switched.carry(span) for span in box.spans]) for box in question.boxes
    ]
    return replace(question, text=switched.text, boxes=boxes)


def collate_questions(shown: Sequence[Shown], model: AnsweringModel) -> QuestionBatch:
    questions = [question for view in shown for question in view.questions]
    views = [number for number, view in enumerate(shown) for _ in view.questions]
    encodings = [encode_question(model.tokenizer, q.text, f"Question {q.id}") for q in questions]
    targets, counts = model.qa_targets(questions, encodings, [shown[n].region for n in views])
    tokens = pad_tokens([encoding.ids for encoding in encodings])
    pictures = [view.picture for view in shown]
    return QuestionBatch(pictures, views, tokens, targets, counts, questions)


def _corners(boxes: Sequence[NamedBox]) -> Tensor:
    return torch.tensor([box.xyxy for box in boxes]).view(-1, 4)
