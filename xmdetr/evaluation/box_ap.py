"""COCO's average precision for the boxes of each question, as one class."""

import io
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from xmdetr.data.records import Question


def box_ap(questions: Sequence[Question], found: Mapping[str, np.ndarray]) -> dict[str, float]:
    """In percent. Overlap does not depend on a picture's size, so boxes stay in 0..1."""
    annotated = [question for question in questions if question.boxes is not None]
    true = [[(*box.xyxy, 1.0) for box in question.boxes or []] for question in annotated]
    with redirect_stdout(io.StringIO()):
        judge = COCOeval(_coco(true), _coco([found[q.id].tolist() for q in annotated]), "bbox")
        judge.params.areaRng, judge.params.areaRngLbl = judge.params.areaRng[:1], ["all"]
        judge.evaluate()
        judge.accumulate()
        judge.summarize()
    return {name: 100 * float(judge.stats[i]) for i, name in enumerate(("ap", "ap50", "ap75"))}


def _coco(boxes_by_question: Sequence[Sequence[Sequence[float]]]) -> COCO:
    annotations: list[dict[str, Any]] = []
    for number, boxes in enumerate(boxes_by_question):
        for left, top, right, bottom, score in boxes:
            width, height = right - left, bottom - top
            place = {"image_id": number, "bbox": [left, top, width, height], "area": width * height}
            labels = {"id": len(annotations) + 1, "category_id": 1, "iscrowd": 0, "score": score}
            annotations.append(place | labels)
    coco = COCO()
    images = [{"id": number} for number in range(len(boxes_by_question))]
    coco.dataset = {"images": images, "annotations": annotations, "categories": [{"id": 1}]}
    coco.createIndex()
    return coco
