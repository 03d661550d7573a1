"""MDETR's COCO-style annotations, with one `images` row a question."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from msgspec import Raw, Struct

from mdetr.errors import UserError
from xmdetr.data.boxes import BoxCollector
from xmdetr.data.records import NamedBox, Question, tidy_label, tidy_path, tidy_type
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
    collector, row_ids = BoxCollector(path), set()
    for row in parse_json(content["images"], list[_Row], f"{path}, images"):
        row_id = str(row.id).strip()
        question_id = tidy_label(row.questionId) or row_id
        if annotations and row_id in row_ids:
            raise UserError(f"{path}: two images have the id {row_id}. Give each row its own.")
        row_ids.add(row_id)
        text, boxes = row.caption.strip(), None
        if annotations:
            found = collector.boxes(
                question_id, row.caption, (row.width, row.height), annotations.get(row_id, [])
            )
            boxes = [_within(text, row.caption.find(text), box) for box in found]
        yield Question(
            id=question_id,
            picture=tidy_path(row.file_name),
            text=text,
            answer=tidy_label(row.answer),
            semantic=tidy_type(row.question_type),
            boxes=boxes,
        )
    if annotations and row_ids.isdisjoint(annotations):
        raise UserError(f"{path}: no box's image_id is the id of an image. Make them agree.")
    if unlisted := annotations.keys() - row_ids:
        log.warning("%s: boxes for %d unlisted images are left out.", path, len(unlisted))
    collector.report()


def _within(text: str, indent: int, box: NamedBox) -> NamedBox:
    """The box of a caption, for that caption without the spaces around it."""
    spans = [(max(start - indent, 0), min(end - indent, len(text))) for start, end in box.spans]
    return NamedBox(box.xyxy, spans)
