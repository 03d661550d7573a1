"""Accuracy by language and shots, and by question type."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from xmdetr.constants import ENGLISH
from xmdetr.data.sources import XGQA_LANGUAGES
from xmdetr.evaluation.report.grouping import Row, seed
from xmdetr.evaluation.report.results import Result

MEAN = "Mean"
Table = list[list[object]]


@dataclass(frozen=True)
class Cell:
    mean: float
    by_seed: Sequence[float]

    @property
    def spread(self) -> float | None:
        return stdev(self.by_seed) if len(self.by_seed) > 1 else None

    def __str__(self) -> str:
        return f"{self.mean:.2f}" + ("" if self.spread is None else f" ± {self.spread:.2f}")


Cells = dict[Row, dict[str, Cell]]  # then by language, or MEAN


def in_usual_order(languages: Iterable[str]) -> list[str]:
    present = set(languages)
    order = dict.fromkeys([*XGQA_LANGUAGES, *sorted(present - {MEAN}), MEAN])
    return [lang for lang in order if lang in present]


def accuracy_cells(rows: dict[Row, list[Result]]) -> Cells:
    """The mean leaves English out, and is given only for a row that has every other language."""
    foreign: dict[str, set[str]] = defaultdict(set)
    for row, results in rows.items():
        foreign[row.questions] |= {result.lang for result in results} - {ENGLISH}
    table: Cells = {}
    for row, results in rows.items():
        found: dict[str, dict[object, float]] = defaultdict(dict)
        for result in results:
            found[result.lang][seed(result)] = result.accuracy
        table[row] = {x: Cell(fmean(own.values()), [*own.values()]) for x, own in found.items()}
        if len(wanted := foreign[row.questions]) > 1 and wanted <= found.keys():
            seeds = {frozenset(found[lang]) for lang in wanted}
            shared = seeds.pop() if len(seeds) == 1 else ()
            by_seed = [fmean(found[lang][one] for lang in wanted) for one in shared]
            table[row][MEAN] = Cell(fmean(table[row][lang].mean for lang in wanted), by_seed)
    return table


def wide(table: Cells) -> Table:
    columns = in_usual_order(lang for own in table.values() for lang in own)
    body: Table = [
        [*row.cells, _seeds(own), *(own.get(x, "") for x in columns)] for row, own in table.items()
    ]
    return [["Questions", "Method", "Shots", "Seeds", *columns], *body]


def long(table: Cells) -> Table:
    """One number a cell, for a spreadsheet."""
    body: Table = [
        [*row.cells, lang, round(cell.mean, 4), _rounded(cell.spread), len(cell.by_seed)]
        for row, own in table.items()
        for lang in in_usual_order(own)
        for cell in [own[lang]]
    ]
    return [["questions", "method", "shots", "lang", "accuracy", "stdev", "seeds"], *body]


def by_type(rows: dict[Row, list[Result]], kind: str) -> Table:
    """Means over seeds, or nothing if no question has a type of this kind."""
    found: dict[tuple[Row, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row, results in rows.items():
        for result in results:
            for name, score in getattr(result.scores, f"by_{kind}_type").items():
                found[row, result.lang][name].append(score.accuracy)
    types = sorted({name for own in found.values() for name in own})
    body: Table = [
        [*row.cells, lang, *(f"{fmean(own[name]):.1f}" if own[name] else "" for name in types)]
        for (row, lang), own in found.items()
    ]
    return (
        [["Questions", "Method", "Shots", "Language", *types], *body]
        if set(types) - {"untyped"}
        else []
    )


def _seeds(own: dict[str, Cell]) -> str:
    counts = sorted({len(cell.by_seed) for lang, cell in own.items() if lang != MEAN})
    return " to ".join(map(str, dict.fromkeys((counts[0], counts[-1]))))


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 4)
