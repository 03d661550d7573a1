"""A question file of either layout."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from mdetr.errors import UserError
from xmdetr.data.gqa import read_gqa
from xmdetr.data.mdetr_annotations import read_mdetr_annotations
from xmdetr.data.records import Question, check_question
from xmdetr.files import read_json


def read_questions(path: Path, scene_graphs: Sequence[Path] = ()) -> Iterator[Question]:
    content = read_json(path, dict[str, msgspec.Raw])
    if "images" not in content:
        questions = read_gqa(path, content, scene_graphs)
    elif scene_graphs:
        raise UserError(
            f"{path} is in MDETR's layout, which has its own boxes. Drop --scene_graphs."
        )
    else:
        questions = read_mdetr_annotations(path, content)
    seen = set()
    for question in questions:
        check_question(question, path)
        if question.id in seen:
            raise UserError(f"{path}: two questions have the id {question.id}. Give each its own.")
        seen.add(question.id)
        yield question
    if not seen:
        raise UserError(f"{path} has no questions. See docs/formats.md for the layouts.")
