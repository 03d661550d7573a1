"""VQA v2, and v1 with its multiple choices: questions, with their annotations beside them."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Raw, Struct

from mdetr.errors import UserError
from xmdetr.data.records import Question, coco_picture, tidy_label, tidy_labels, tidy_type
from xmdetr.files import parse_json, read_json
from xmdetr.repeats import by_key

_QUESTION_FILE = re.compile(r"(v2_)?(?:OpenEnded|MultipleChoice)_(.+)_questions", re.IGNORECASE)
_SUBSET = re.compile(r"(train|val|test)(?:-dev)?(201[45])")


class _Asked(Struct, gc=False):
    question_id: int | str
    image_id: int
    question: str
    multiple_choices: list[str | int] | None = None


class _Said(Struct, gc=False):
    answer: str | int


class _Annotation(Struct, gc=False):
    question_id: int | str
    multiple_choice_answer: str | int
    answers: list[_Said]
    question_type: str | None = None
    answer_type: str | None = None


class _Annotations(Struct):
    annotations: list[_Annotation]


def annotation_file(path: Path) -> Path | None:
    """The test splits have none."""
    named = _QUESTION_FILE.fullmatch(path.stem)
    file = named and path.with_name(f"{named[1] or ''}{named[2]}_annotations{path.suffix}")
    return file if file and file.exists() else None


def read_vqa(path: Path, content: dict[str, Raw]) -> Iterator[Question]:
    if "questions" not in content:
        raise UserError(f"{path} holds annotations alone. Give VQA's file of questions.")
    subset = _SUBSET.search(bytes(content.get("data_subtype", b"")).decode() + path.name.lower())
    if subset is None:
        raise UserError(
            f"{path} does not say which COCO pictures it is about. Keep VQA's name for it, such "
            "as v2_OpenEnded_mscoco_val2014_questions.json."
        )
    file = annotation_file(path)
    rows = read_json(file, _Annotations).annotations if file else []
    labels = by_key(((str(row.question_id).strip(), row) for row in rows), file, "question")
    for asked in parse_json(content["questions"], list[_Asked], f"{path}, questions"):
        key = str(asked.question_id).strip()
        label = labels.get(key)
        if file and label is None:
            raise UserError(f"{file} lacks question {key}. Use the annotations of {path.name}.")
        yield Question(
            id=key,
            picture=coco_picture(subset[1] + subset[2], asked.image_id),
            text=asked.question.strip(),
            answer=tidy_label(label.multiple_choice_answer) if label else None,
            structural=tidy_type(label.question_type) if label else None,
            choices=tidy_labels(asked.multiple_choices),
            human_answers=tidy_labels(said.answer for said in label.answers) if label else None,
            answer_type=tidy_type(label.answer_type) if label else None,
        )
