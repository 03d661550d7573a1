"""Which results share a row of the table: those that differ only in language and seed."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from xmdetr.data.locations import without_language
from xmdetr.options import ENGLISH
from xmdetr.report.results import Result


@dataclass(frozen=True, order=True)
class Row:
    questions: str
    method: str
    shots: int


def rows(results: Sequence[Result]) -> dict[Row, list[Result]]:
    """A method's name shows only the settings that tell it from another in the same language."""
    row_of = {r: Row(question_set(r), _method(r), _shots(r)) for r in results}
    for describe in (_settings, _other_files):
        remarks = describe(row_of)
        row_of = {
            r: replace(row, method=", ".join([row.method, *remarks[r]]))
            for r, row in row_of.items()
        }
    return {row: [r for r in results if row_of[r] == row] for row in sorted(set(row_of.values()))}


def seed(result: Result) -> tuple[object, ...]:
    """Stages that repeat the seed add nothing, so it is the same with and without captions."""
    return tuple(value for value, _ in groupby(stage["seed"] for stage in _stages(result)))


def _is_english_model(stage: dict[str, Any]) -> bool:
    return stage["command"] == "train" and stage["lang"] == ENGLISH


def _stages(result: Result) -> list[dict[str, Any]]:
    history = result.scores.history
    return [stage for stage in history if not _is_english_model(stage)] or history


def question_set(result: Result) -> str:
    name = without_language(result.scores.split, result.lang)
    return f"{name}, with pictures seen in training" if result.scores.seen_pictures else name


def _method(result: Result) -> str:
    scores, stages = result.scores, _stages(result)
    if not stages:
        return without_language(Path(scores.model or scores.predictions or "").stem, result.lang)
    first, last = stages[0], stages[-1]
    if _is_english_model(first):
        return "English model"
    name = first.get("name") or first.get("recipe") or first["command"]
    is_usual = last["lang"] == (ENGLISH if "name" in first else result.lang)
    return name if is_usual else f"{name}, trained in {last['lang']}"


def _shots(result: Result) -> int:
    return max((stage.get("n_shot", 0) for stage in _stages(result)), default=0)


def _settings(row_of: dict[Result, Row]) -> dict[Result, list[str]]:
    """An option is named at every number of shots, so that a curve keeps one name."""
    stages = {result: _options_by_stage(result) for result in row_of}
    same_stage, same_cell = defaultdict(list), defaultdict(list)
    for result, row in row_of.items():
        same_cell[row, result.lang].append(set(stages[result]))
        for stage, options in stages[result].items():
            same_stage[row.method, stage, result.lang].append(options)
    varying = {
        (method, stage, name)
        for (method, stage, _), rivals in same_stage.items()
        for name in set().union(*rivals)
        if len({options.get(name) for options in rivals}) > 1
    }
    optional = {
        (row, stage)
        for (row, _), rivals in same_cell.items()
        for stage in set.union(*rivals) - set.intersection(*rivals)
    }
    remarks: dict[Result, list[str]] = {result: [] for result in row_of}
    for result, row in row_of.items():
        for stage, options in stages[result].items():
            remarks[result] += [f"with {stage}"] * ((row, stage) in optional)
            remarks[result] += [
                f"{k} {v}" for k, v in options.items() if (row.method, stage, k) in varying
            ]
    return remarks


def _options_by_stage(result: Result) -> dict[str, dict[str, str]]:
    stages: dict[str, dict[str, str]] = {}
    for stage in result.scores.history:
        name = "an English run" if _is_english_model(stage) else stage["command"]
        while name in stages:
            name += " again"
        stages[name] = stage.get("settings", {})
    return stages


def _other_files(row_of: dict[Result, Row]) -> dict[Result, list[str]]:
    """Two results of one language and seed are no sample of seeds, so each gets its own row."""
    counts = Counter((row, result.lang, seed(result)) for result, row in row_of.items())
    crowded = {row for (row, _, _), count in counts.items() if count > 1}
    return {
        r: [without_language(str(r.folder), r.lang)] * (row in crowded) for r, row in row_of.items()
    }
