"""What MDETR should say to a batch of training questions."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from tokenizers import Encoding
from torchvision.ops import box_convert

from mdetr.augmentation import boxes_in_view
from mdetr.config import ANSWER_TYPES, TOKEN_CLASSES
from mdetr.losses.answers import UNTYPED, AnswerTargets
from mdetr.losses.matching import WEIGHTS, BoxTargets
from mdetr.pictures import Region
from xmdetr.data.answers import AnswerList
from xmdetr.data.records import Question
from xmdetr.language.tokenizer import tokens_touching


@dataclass(frozen=True)
class Targets:
    answers: AnswerTargets
    boxes: BoxTargets | None  # None if no question's file has boxes

    def counts(self) -> dict[str, int]:
        counts = {name: int(scored.sum()) for name, scored in self.answers.scored().items()}
        return counts | (dict.fromkeys(WEIGHTS, sum(self.boxes.num_boxes)) if self.boxes else {})


def answer_targets(questions: Sequence[Question], answers: AnswerList) -> AnswerTargets:
    types = [ANSWER_TYPES.index(q.semantic) if q.semantic else UNTYPED for q in questions]
    classes = {
        head: torch.tensor([answers.class_of(head, q.answer or "") for q in questions])
        for head in answers.sizes
    }
    return AnswerTargets(torch.tensor(types), classes)


def box_targets(
    questions: Sequence[Question], encodings: Sequence[Encoding], regions: Sequence[Region]
) -> BoxTargets | None:
    annotated = torch.tensor([question.boxes is not None for question in questions])
    if not annotated.any():
        return None
    num_boxes = [len(question.boxes or []) for question in questions]
    boxes = torch.zeros(len(questions), max(1, *num_boxes), 4)
    spans = torch.zeros(*boxes.shape[:2], TOKEN_CLASSES)
    for row, question in enumerate(questions):
        if question.boxes:
            xyxy = boxes_in_view(torch.tensor([box.xyxy for box in question.boxes]), regions[row])
            boxes[row, : len(xyxy)] = box_convert(xyxy, "xyxy", "cxcywh")
            for column, box in enumerate(question.boxes):
                spans[row, column, tokens_touching(encodings[row], box.spans)] = 1
    return BoxTargets(boxes, spans, annotated, num_boxes)
