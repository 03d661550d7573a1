"""A model's answers to many questions, on any number of ranks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torchvision.ops import box_convert

from xmdetr.batches.pictures import Picture, PictureEncoder, PictureReader
from xmdetr.batches.tokens import Tokens, encode_question, pad_tokens
from xmdetr.data.records import Question
from xmdetr.data.sampling import in_batches
from xmdetr.engine.hardware import release_free_memory
from xmdetr.engine.loader import load
from xmdetr.engine.progress import progress_bar
from xmdetr.engine.ranks import Ranks
from xmdetr.language.tokenizer import TextTokenizer


@dataclass(frozen=True)
class Predictions:
    """By question id."""

    answers: dict[str, str]
    # [queries, 5]: corners in 0..1, then the score. Only where there are true boxes to compare.
    boxes: dict[str, np.ndarray]


@dataclass(frozen=True)
class _Batch:
    ids: list[str]
    picture_of_question: list[int]
    tokens: Tokens
    choices: list[list[str] | None]
    with_boxes: bool


@dataclass(frozen=True)
class _Sitting:
    pictures: list[Picture]
    batches: list[_Batch]


@dataclass(frozen=True)
class _Builder:
    reader: PictureReader
    tokenizer: TextTokenizer
    folder: Path
    batch_size: int

    def __call__(self, sitting: list[list[Question]]) -> _Sitting:
        rows = [
            (
                number,
                question,
                encode_question(self.tokenizer, question.text, f"Question {question.id}"),
            )
            for number, questions in enumerate(sitting)
            for question in questions
        ]
        rows.sort(key=lambda row: (row[0], len(row[2])))
        batches = [
            _Batch(
                [question.id for _, question, _ in batch],
                [number for number, _, _ in batch],
                pad_tokens([encoding.ids for _, _, encoding in batch]),
                [question.choices for _, question, _ in batch],
                any(question.boxes is not None for _, question, _ in batch),
            )
            for batch in in_batches(rows, self.batch_size)
        ]
        pictures = [self.reader.read(self.folder / group[0].picture) for group in sitting]
        return _Sitting(pictures, batches)


def predict(
    encoder: PictureEncoder,
    questions: Sequence[Question],
    folder: Path,
    batch_size: int,
    ranks: Ranks,
) -> Predictions:
    """Batches are formed before they are dealt out, so the number of ranks changes no answer."""
    model = encoder.model
    sittings = _sittings(questions, batch_size)[ranks.rank :: ranks.size]
    build = _Builder(PictureReader(encoder), model.tokenizer, folder, batch_size)
    own = Predictions({}, {})
    total = sum(len(group) for sitting in sittings for group in sitting)
    with (
        evaluating(model),
        ranks.hardware.autocast(),
        progress_bar("Answering", total, ranks.is_first) as advance,
    ):
        for sitting in load(sittings, build, ranks):
            maps = encoder(sitting.pictures)
            if any(_leaves_large_holes(picture) for picture in sitting.pictures):
                release_free_memory()
            for batch in sitting.batches:
                pictures, tokens = [maps[n] for n in batch.picture_of_question], batch.tokens
                found = model.respond(
                    pictures, tokens.ids, tokens.keep, batch.choices, batch.with_boxes
                )
                texts = [ranking[0][0] for ranking in found.rankings]
                own.answers.update(zip(batch.ids, texts, strict=True))
                if found.grounding:
                    xyxy = box_convert(found.grounding.boxes_cxcywh[-1], "cxcywh", "xyxy")
                    scored = torch.cat([xyxy, found.grounding.scores()[..., None]], -1)
                    own.boxes.update(zip(batch.ids, scored.cpu().numpy(), strict=True))
                advance(len(batch.ids), "")
    parts = ranks.gather(own)
    answers = {key: value for part in parts for key, value in part.answers.items()}
    boxes = {key: value for part in parts for key, value in part.boxes.items()}
    return Predictions({question.id: answers[question.id] for question in questions}, boxes)


def _leaves_large_holes(picture: Picture) -> bool:
    return picture.pixels is not None and picture.pixels.is_cpu and picture.pixels.numel() > 1e6


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """No dropout and no gradients. Afterwards each part is in the mode that it was in."""
    training = [module for module in model.modules() if module.training]
    model.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        for module in training:
            module.training = True


def _sittings(questions: Sequence[Question], batch_size: int) -> list[list[list[Question]]]:
    """Whole pictures' questions, gathered until they fill a batch."""
    by_picture = defaultdict(list)
    for question in questions:
        by_picture[question.picture].append(question)
    sittings: list[list[list[Question]]] = []
    for group in by_picture.values():
        if not sittings or sum(map(len, sittings[-1])) >= batch_size:
            sittings.append([])
        sittings[-1].append(group)
    return sittings
