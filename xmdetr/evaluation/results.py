"""results.json, and predictions in GQA's submission layout."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from mdetr.errors import UserError
from xmdetr.data.records import Question
from xmdetr.evaluation.scores import accuracy_scores
from xmdetr.evaluation.splits import Split
from xmdetr.files import read_json, write_json

FORMAT_VERSION = 1


class _Row(Struct):
    questionId: str | int
    prediction: str | int


def read_predictions(path: Path, questions: Sequence[Question]) -> tuple[dict[str, str], int]:
    """An answer for each question, and the number of predictions for other questions."""
    given: dict[str, str] = {}
    for row in read_json(path, list[_Row]):
        key, answer = str(row.questionId).strip(), str(row.prediction).strip()
        if given.setdefault(key, answer) != answer:
            raise UserError(f"{path} has two different answers to question {key}. Keep one.")
    if absent := [question.id for question in questions if question.id not in given]:
        raise UserError(
            f"{path} has no prediction for {len(absent):,} of the {len(questions):,} questions, "
            f"such as {', '.join(absent[:3])}. Add them, or check the split."
        )
    return {question.id: given[question.id] for question in questions}, len(given) - len(questions)


def describe(split: Split, answers: Mapping[str, str]) -> dict[str, Any]:
    questions = split.questions
    return {
        "format_version": FORMAT_VERSION,
        "lang": split.lang,
        "split": split.name,
        "question_file": str(split.path),
        "questions": len(questions),
        "pictures": len({question.picture for question in questions}),
        **(accuracy_scores(questions, answers) if split.has_answers else {"accuracy": None}),
    }


def write_results(
    folder: Path, results: dict[str, Any], answers: Mapping[str, str], keep: Path | None = None
) -> None:
    """`keep` is the user's own predictions file, which may hold more than was scored."""
    rows = [{"questionId": key, "prediction": answer} for key, answer in answers.items()]
    if keep is None or keep.resolve() != (folder / "predictions.json").resolve():
        write_json(folder / "predictions.json", rows, indent=None)
    write_json(folder / "results.json", results)
    print(f"{summary_line(results)}. Written to {folder}")


def summary_line(results: dict[str, Any]) -> str:
    line = f"{results['lang'] or ''} {results['split']}, {results['questions']:,} questions".strip()
    for name in ("accuracy", "agreement"):
        if results.get(name) is not None:
            low, high = results[f"{name}_interval"]
            line += f", {name} {results[name]:.2f} (95%: {low:.2f} to {high:.2f})"
    if "box_ap" in results:
        line += f", box AP {results['box_ap']['ap']:.2f}"
    if results.get("predictions_left_aside"):
        line += f", {results['predictions_left_aside']:,} other predictions left aside"
    return line
