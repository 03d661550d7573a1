"""Two results on the same questions, compared one by one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from mdetr.errors import UserError
from xmdetr.constants import ENGLISH
from xmdetr.evaluation.report.grouping import question_set
from xmdetr.evaluation.report.results import Result, find_results
from xmdetr.evaluation.report.tables import Table
from xmdetr.evaluation.scores import central_95, resampled_rates, true_answers


@dataclass(frozen=True)
class Comparison:
    first: Result
    second: Result
    counts: Counter[tuple[bool, bool]]  # by who was right
    difference: float
    interval: list[float]


def named_pair(folders: Sequence[Path], notes: list[str]) -> tuple[Result, Result]:
    firsts, seconds = (find_results([folder], notes) for folder in folders)
    pairs = [
        (a, b) for a in firsts for b in seconds if _are_parallel(a, b) and a.folder != b.folder
    ]
    pairs = [(a, b) for a, b in pairs if a.lang == b.lang] or pairs
    if len(pairs) != 1:
        raise UserError(
            f"{folders[0]} and {folders[1]} hold {len(pairs)} pairs of current results on the same "
            "questions. Give --compare two folders with one results.json each."
        )
    return pairs[0]


def best_pair(results: Sequence[Result]) -> tuple[Result, Result] | None:
    """In one language if there are two such, and in one other than English if there is a choice."""
    ranked = sorted(results, key=lambda result: (result.lang == ENGLISH, -result.accuracy))
    for needs_same_language in (True, False):
        for first, second in combinations(ranked, 2):
            if _are_parallel(first, second) and (
                first.lang == second.lang or not needs_same_language
            ):
                return first, second
    return None


def compared(first: Result, second: Result) -> Comparison:
    asked, other = ({q.id: (q.picture, q.answer) for q in r.questions} for r in (first, second))
    if asked != other:
        raise UserError(
            f"{first.folder} and {second.folder} scored other questions. Choose another --compare."
        )
    rates = resampled_rates(
        *((r.questions, r.answers, true_answers(r.questions)) for r in (first, second))
    )
    counts = Counter((right, second.right[key]) for key, right in first.right.items())
    difference = first.accuracy - second.accuracy
    return Comparison(first, second, counts, difference, central_95(rates[:, 0] - rates[:, 1]))


def answer_table(results: Sequence[Result]) -> Table:
    body: Table = [
        [q.id, q.picture, q.text, q.answer, *(result.answers[q.id] for result in results)]
        for q in results[0].questions
    ]
    return [["id", "picture", "question", "answer", *(str(r.folder) for r in results)], *body]


def _are_parallel(first: Result, second: Result) -> bool:
    sets = {(question_set(result), result.scores.questions) for result in (first, second)}
    return len(sets) == 1
