"""Which results share a row of the table: those that differ only in language and seed."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from xmdetr.constants import ENGLISH
from xmdetr.data.locations import without_language
from xmdetr.evaluation.report.results import Result
from xmdetr.evaluation.report.traits import Trait, Traits, flags, formats, own_stages, traits
from xmdetr.stored import identity
from xmdetr.stored.history import made_english_model

Placed = list[tuple["Row", Result]]


@dataclass(frozen=True, order=True)
class Row:
    questions: str
    method: str  # the same at every number of shots, so that it names a curve
    shots: int
    notes: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return ", ".join([self.method, *self.notes])

    @property
    def cells(self) -> tuple[str, str, int]:
        return self.questions, self.label, self.shots


def rows(results: Sequence[Result]) -> dict[Row, list[Result]]:
    """A method's name shows only what tells it from another."""
    grouped = defaultdict(list)
    placed = _apart_by(traits, _apart_by(formats, list(_placed(results))))
    for row, result in _apart_by_source(placed):
        grouped[row].append(result)
    return {replace(row, notes=_notes(row, own)): own for row, own in sorted(grouped.items())}


def seed(result: Result) -> tuple[object, ...]:
    """Stages that repeat the seed add nothing, so it is the same with and without captions."""
    return tuple(value for value, _ in groupby(stage["seed"] for stage in own_stages(result)))


def question_set(result: Result) -> str:
    name = without_language(result.scores.split, result.lang)
    return f"{name}, with pictures seen in training" if result.scores.seen_pictures else name


def _placed(results: Sequence[Result]) -> Iterator[tuple[Row, Result]]:
    """A pack that was scored in other languages too gets one whole row.

    Its own language then also stands beside the other packs', if there are any.
    """
    versions, own_languages, abroad = defaultdict(set), defaultdict(set), set()
    for result in results:
        versions[question_set(result), result.lang].add(result.scores.questions_id)
    usual = {}
    for result in results:
        questions, scores = question_set(result), result.scores
        if len(versions[questions, result.lang] - {None}) > 1:
            questions += f" ({identity.short(scores.questions_id or '?')})"
        shots = max((stage.get("n_shot", 0) for stage in own_stages(result)), default=0)
        usual[result] = row = Row(questions, _method(result), shots)
        if _trained_in(result) == result.lang:
            own_languages[row].add(result.lang)
        elif _trained_in(result):
            abroad.add((row, _trained_in(result)))
    for result, row in usual.items():
        lang = _trained_in(result)
        is_whole = (row, lang) in abroad
        if is_whole:
            yield replace(row, method=f"{row.method}, trained in {lang}"), result
        if not is_whole or (lang == result.lang and len(own_languages[row]) > 1):
            is_baseline = lang and any("name" in stage for stage in own_stages(result))
            yield (
                replace(row, method=row.method + ", trained in {lang}" * bool(is_baseline)),
                result,
            )


def _trained_in(result: Result) -> str | None:
    """None for an English model or baseline, whose purpose is to be scored in every language."""
    lang, stages = result.scores.model_lang, own_stages(result)
    is_plain = not stages or "name" in stages[0] or made_english_model(stages[0])
    return None if lang == ENGLISH and is_plain else lang


def _method(result: Result) -> str:
    if not (stages := own_stages(result)):
        name = Path(identity.names_of(result.source)).stem
        return without_language(name, _trained_in(result) or result.lang)
    if made_english_model(stages[0]):
        return "English model"
    return stages[0].get("name") or stages[0].get("recipe") or stages[0]["command"]


def _apart_by(describe: Callable[[Result], Traits], placed: Placed) -> Placed:
    """What varies within a language is named in every language, and at every number of shots."""
    found = {result: describe(result) for _, result in placed}
    rivals: dict[object, list[Traits]] = defaultdict(list)

    def scope(row: Row, trait: Trait) -> tuple[object, ...]:
        return (row if trait.is_a_stage else row.method, trait)

    def arena(row: Row, result: Result, trait: Trait) -> tuple[object, ...]:
        """The results that it could vary among."""
        stage = None if trait.is_a_stage else trait.stage
        return (scope(row, trait)[0], stage, None if trait.spans_languages else result.lang)

    for row, result in placed:
        own = found[result]
        for key in {(row, None, result.lang), *(arena(row, result, trait) for trait in own)}:
            rivals[key].append(own)
    varying, need_ids = set(), set()
    for row, result in placed:
        for trait, (shown, _) in found[result].items():
            values = {one.get(trait) for one in rivals[arena(row, result, trait)]}
            if len(values) > 1:
                varying.add(scope(row, trait))
            if sum(value is not None and value[0] == shown for value in values) > 1:
                need_ids.add(scope(row, trait))

    def named(row: Row, result: Result) -> Row:
        remarks = [
            f"{shown} ({identity.short(own_id)})" if scope(row, trait) in need_ids else shown
            for trait, (shown, own_id) in found[result].items()
            if shown and scope(row, trait) in varying
        ]
        return replace(row, method=", ".join(dict.fromkeys([row.method, *remarks])))

    return [(named(row, result), result) for row, result in placed]


def _apart_by_source(placed: Placed) -> Placed:
    """Two results of one language and seed are no sample of seeds, so each gets its own row."""

    def path(result: Result) -> str:
        return without_language(result.source, _trained_in(result) or result.lang)

    def content(result: Result) -> str:
        return identity.short(result.scores.model_id or identity.of_value(result.folder))

    for name in (path, content):
        counts = Counter((row, result.lang, seed(result)) for row, result in placed)
        crowded = {row for (row, _, _), count in counts.items() if count > 1}
        placed = [
            (replace(row, method=f"{row.method}, {name(one)}") if row in crowded else row, one)
            for row, one in placed
        ]
    return placed


def _notes(row: Row, results: Sequence[Result]) -> tuple[str, ...]:
    """What a reader must know of some of a row's cells, or of all."""
    seeds = Counter(result.lang for result in results)
    flagged: dict[str, Counter[str]] = defaultdict(Counter)
    for result in results:
        for flag in flags(result):
            flagged[flag][result.lang] += 1
    notes = []
    for flag, counts in flagged.items():
        cells = (
            lang if count == seeds[lang] else f"{lang} ({count} of {seeds[lang]} seeds)"
            for lang, count in sorted(counts.items())
        )
        if flag not in row.method.split(", "):
            notes.append(flag if counts == seeds else f"{flag} in {' and '.join(cells)}")
    return tuple(notes)
