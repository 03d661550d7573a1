"""Finding what `evaluate` wrote, and the questions and answers behind it."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec import Struct

from mdetr.errors import UserError
from xmdetr.data.question_files import read_questions
from xmdetr.data.records import Question
from xmdetr.downloads import is_remote
from xmdetr.evaluation.results import FORMAT_VERSION, read_predictions
from xmdetr.evaluation.scores import Answers, credit, true_answers
from xmdetr.files import check_format_version, read_json

_NO_RESULTS_IN = {"checkpoints", "tensorboard", "pack", "images"}


class TypeScore(Struct):
    accuracy: float
    questions: int


class Scores(Struct):
    lang: str | None
    split: str
    question_file: str
    questions: int
    accuracy: float
    accuracy_interval: tuple[float, float]
    by_structural_type: dict[str, TypeScore] = {}
    by_semantic_type: dict[str, TypeScore] = {}
    by_answer_type: dict[str, TypeScore] = {}
    model: str | None = None
    predictions: str | None = None
    history: list[dict[str, Any]] = []
    seen_pictures: int = 0
    picture_folder: str | None = None
    working_folder: str = "."


@dataclass(eq=False)
class Result:
    folder: Path
    scores: Scores

    @property
    def lang(self) -> str:
        return self.scores.lang or "?"

    def located(self, path: str) -> Path:
        """Where a path that `evaluate` was given is now. The project may have moved since."""
        then = Path(self.scores.working_folder) / path
        return then if then.exists() else Path(path)

    @property
    def model(self) -> str | None:
        source = self.scores.model
        if source is None or (is_remote(source) and not self.located(source).exists()):
            return source
        return str(self.located(source).resolve())

    @cached_property
    def questions(self) -> list[Question]:
        file = self.located(self.scores.question_file)
        if not file.exists():
            raise UserError(f"{file}, which {self.folder} scored, is gone. Put it back.")
        questions = list(read_questions(file))
        if len(questions) != self.scores.questions:
            raise UserError(f"{file} has changed since {self.folder} scored it. Evaluate again.")
        return questions

    @cached_property
    def answers(self) -> Answers:
        file = self.folder / "predictions.json"
        if not file.exists():
            raise UserError(f"{file} is gone. Evaluate again.")
        return read_predictions(file, self.questions)[0]

    @cached_property
    def right(self) -> dict[str, bool]:
        wanted = true_answers(self.questions)
        return {key: credit(self.answers[key], wanted[key]) > 0.5 for key in wanted}


def find_files(roots: Sequence[Path], name: str) -> Iterator[Path]:
    """Each once, however many of the roots hold it."""
    seen = set()
    for root in roots:
        if not root.exists():
            raise UserError(f"{root} does not exist. Give the folder of a run or a sweep.")
        for folder, inner, names in os.walk(
            root if root.is_dir() else root.parent, followlinks=True
        ):
            is_new = (real := Path(folder).resolve()) not in seen
            searched = (one for one in inner if one not in _NO_RESULTS_IN and one[0] != ".")
            inner[:] = sorted(searched) if is_new and root.is_dir() else []
            seen.add(real)
            if is_new and name in names:
                yield Path(folder) / name


def find_results(roots: Sequence[Path]) -> list[Result]:
    """A model that was scored twice on the same questions counts once, with its newer score."""
    found: dict[object, Result] = {}
    for file in sorted(find_files(roots, "results.json"), key=lambda file: file.stat().st_mtime):
        content = read_json(file, Any)
        if not isinstance(content, dict) or "format_version" not in content:
            continue  # another program's
        check_format_version(content["format_version"], FORMAT_VERSION, file)
        if content.get("lang") != "all" and content.get("accuracy") is not None:
            result = Result(file.parent, read_json(file, Scores))
            scores = result.scores
            questions = result.located(scores.question_file).resolve()
            found[result.model or scores.predictions, repr(scores.history), questions] = result
    return sorted(found.values(), key=lambda result: result.folder)
