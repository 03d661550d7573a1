"""The questions to score, and their English originals."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mdetr.errors import UserError
from xmdetr.data.locations import XGQA_HELP, Missing, prepare_help, xgqa_file
from xmdetr.data.question_files import read_questions
from xmdetr.data.records import Question
from xmdetr.options import ENGLISH, EvaluateOptions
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


def split_file(options: EvaluateOptions, lang: str) -> Path:
    return options.questions or xgqa_file(options.gqa_ann_path, lang, options.split or "test")


def read_split(options: EvaluateOptions, lang: str | None) -> Split:
    if options.questions:
        name, path = options.questions.stem, options.questions
    elif lang is None:
        raise UserError(f"{options.load} does not say what language it is for. Give --lang.")
    else:
        name, path = options.split or "test", split_file(options, lang)
        missing = Missing()
        missing.check(path, f"The {name} questions", "split", XGQA_HELP)
        missing.report(prepare_help(lang, "evaluate"))
    if options.scene_graphs and lang != ENGLISH:
        raise UserError("Scene graphs link English words. Give --lang en, or drop --scene_graphs.")
    questions = list(read_questions(path, options.scene_graphs))
    unlabelled = [question.id for question in questions if question.answer is None]
    if 0 < len(unlabelled) < len(questions):
        raise UserError(f"{path}: question {unlabelled[0]} has no answer, but others do. Add it.")
    split = Split(name, lang, path, questions)
    if not options.questions:
        return split
    official = xgqa_file(options.gqa_ann_path, lang or "", name)
    if lang and official.is_file() and questions_id(list(read_questions(official))) == split.id:
        return split
    return Split(own_split_name(path), lang, path, questions, is_own=True)


def read_english_originals(options: EvaluateOptions, split: Split) -> list[Question] | None:
    """In the split's order, or None if there are none to be had."""
    path = options.english_questions
    if path is None:
        path = xgqa_file(options.gqa_ann_path, ENGLISH, split.name)
        if options.questions or not path.exists():
            return None
    originals = {question.id: question for question in read_questions(path)}
    for question in split.questions:
        if question.id not in originals or originals[question.id].picture != question.picture:
            raise UserError(
                f"{path} lacks question {question.id} of {split.path}. Give the parallel file as "
                "--english_questions, or use --no_agreement."
            )
    return [originals[question.id] for question in split.questions]
