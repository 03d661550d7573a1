"""The questions to score, and their English originals."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mdetr.errors import UserError
from xmdetr.constants import ENGLISH
from xmdetr.data.locations import XGQA_HELP, Missing, prepare_help, xgqa_file
from xmdetr.data.question_files import read_questions
from xmdetr.data.records import Question
from xmdetr.stored import identity
from xmdetr.stored.results import own_split_name


@dataclass(frozen=True)
class Split:
    name: str
    lang: str | None
    path: Path
    questions: list[Question]
    is_own: bool = False  # and not one of xGQA's

    @cached_property
    def id(self) -> str:
        return questions_id(self.questions)

    @property
    def label(self) -> str:
        return f"{self.lang}-{self.name}" if self.lang else self.name

    @property
    def has_answers(self) -> bool:
        """GQA's hidden test splits have none."""
        return self.questions[0].answer is not None


def questions_id(questions: list[Question]) -> str:
    asked = ((q.id, q.picture, q.text, q.answer, q.choices, q.human_answers) for q in questions)
    return identity.of_value(sorted(asked))


@dataclass(frozen=True, kw_only=True)
class Splits:
    gqa_ann_path: Path
    split: str | None
    questions: Path | None
    english_questions: Path | None
    scene_graphs: tuple[Path, ...]

    def file(self, lang: str) -> Path:
        return self.questions or xgqa_file(self.gqa_ann_path, lang, self.split or "test")

    def read(self, lang: str | None) -> Split:
        if self.questions:
            name, path = self.questions.stem, self.questions
        elif lang is None:
            raise UserError("The model does not say what language it is for. Give --lang.")
        else:
            name, path = self.split or "test", self.file(lang)
            missing = Missing()
            missing.check(path, f"The {name} questions", "split", XGQA_HELP)
            missing.report(prepare_help(lang, "evaluate"))
        if self.scene_graphs and lang != ENGLISH:
            raise UserError(
                "Scene graphs link English words. Give --lang en, or drop --scene_graphs."
            )
        questions = list(read_questions(path, self.scene_graphs))
        unlabelled = [question.id for question in questions if question.answer is None]
        if 0 < len(unlabelled) < len(questions):
            raise UserError(
                f"{path}: question {unlabelled[0]} has no answer, but others do. Add it."
            )
        split = Split(name, lang, path, questions)
        if not self.questions:
            return split
        official = xgqa_file(self.gqa_ann_path, lang or "", name)
        if lang and official.is_file() and questions_id(list(read_questions(official))) == split.id:
            return split
        return Split(own_split_name(path), lang, path, questions, is_own=True)

    def english_originals(self, split: Split) -> list[Question] | None:
        """In the split's order, or None if there are none to be had."""
        path = self.english_questions
        if path is None:
            path = xgqa_file(self.gqa_ann_path, ENGLISH, split.name)
            if self.questions or not path.exists():
                return None
        originals = {question.id: question for question in read_questions(path)}
        for question in split.questions:
            if question.id not in originals or originals[question.id].picture != question.picture:
                raise UserError(
                    f"{path} lacks question {question.id} of {split.path}. Give the parallel "
                    "file as --english_questions, or use --no_agreement."
                )
        return [originals[question.id] for question in split.questions]
