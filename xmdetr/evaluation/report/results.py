"""Finding what `evaluate` wrote, and the questions and answers behind it."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from mdetr.errors import UserError
from xmdetr.data.question_files import read_questions
from xmdetr.data.records import Question
from xmdetr.evaluation.results import read_predictions
from xmdetr.evaluation.scores import Answers, credit, true_answers
from xmdetr.evaluation.splits import questions_id
from xmdetr.stored.results import PREDICTIONS, RESULTS, Stored, read_results

_NO_RESULTS_IN = {"checkpoints", "tensorboard", "pack", "images"}


class Result(Stored):
    @property
    def lang(self) -> str:
        return self.scores.lang or "?"

    @property
    def accuracy(self) -> float:
        assert self.scores.accuracy is not None
        return self.scores.accuracy

    @property
    def model(self) -> str | None:
        return self.scores.model and str(self.current_source or self.scores.model)

    @cached_property
    def questions(self) -> list[Question]:
        file = self.located(self.scores.question_file)
        if not file.exists():
            raise UserError(f"{file}, which {self.folder} scored, is gone. Put it back.")
        questions = list(read_questions(file))
        is_same = self.scores.questions_id in (None, questions_id(questions))
        if len(questions) != self.scores.questions or not is_same:
            raise UserError(f"{file} has changed since {self.folder} scored it. Evaluate again.")
        return questions

    @cached_property
    def answers(self) -> Answers:
        file = self.folder / PREDICTIONS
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


def find_results(roots: Sequence[Path], notes: list[str]) -> list[Result]:
    """A model that was scored twice on the same questions counts once, with its newer score."""
    found: dict[object, Result] = {}
    for file in sorted(find_files(roots, RESULTS), key=lambda file: file.stat().st_mtime):
        if (stored := read_results(file.parent)) is None or stored.scores.accuracy is None:
            continue
        result, scores = Result(stored.folder, stored.scores), stored.scores
        if result.is_stale:
            notes.append(
                f"Left out of this report: {result.source} has changed since {result.folder} "
                "scored it. Evaluate it again."
            )
            continue
        model = scores.model_id or (result.located(result.source).resolve(), repr(scores.history))
        questions = scores.questions_id or result.located(scores.question_file).resolve()
        found[model, questions, scores.lang] = result
    return sorted(found.values(), key=lambda result: result.folder)
