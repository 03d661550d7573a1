"""MDETR's COCO-style annotations, with one `images` row a question."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from msgspec import Raw, Struct

from xmdetr.data.boxes import BoxCollector
from xmdetr.data.records import Question, tidy_label, tidy_type
from xmdetr.files import parse_json

log = logging.getLogger(__name__)


class _Row(Struct, gc=False):
    id: int | str
    file_name: str
    caption: str
    width: float
    height: float
    questionId: int | str | None = None
    answer: str | int | None = None
    question_type: str | None = None


class _Annotation(Struct, gc=False):
    image_id: int | str
    bbox: tuple[float, float, float, float]
    tokens_positive: tuple[tuple[int, int], ...]


def read_mdetr_annotations(path: Path, content: dict[str, Raw]) -> Iterator[Question]:
    annotations = defaultdict(list)
    listed = content.get("annotations", b"[]")
    for box in parse_json(listed, list[_Annotation], f"{path}, annotations"):
        annotations[str(box.image_id).strip()].append((box.bbox, box.tokens_positive))
    has_boxes, collector = bool(annotations), BoxCollector(path)
    for row in parse_json(content["images"], list[_Row], f"{path}, images"):
        row_id = str(row.id).strip()
        question_id = tidy_label(row.questionId) or row_id
        size, found = (row.width, row.height), annotations.pop(row_id, [])
        yield Question(
            id=question_id,
            picture=row.file_name.strip(),
            text=row.caption if found else row.caption.strip(),  # spans count every character
            answer=tidy_label(row.answer),
            semantic=tidy_type(row.question_type),
            boxes=collector.boxes(question_id, row.caption, size, found) if has_boxes else None,
        )
    if annotations:
        log.warning("%s: boxes for %d unlisted images are left out.", path, len(annotations))
    collector.report()
