"""Bilingual dictionaries: an English word or phrase and one translation a line."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from mdetr.errors import UserError
from xmdetr.files import read_lines, unquoted
from xmdetr.language.orthography import WORD, join_words, lookup_form

Dictionary = dict[str, list[str]]  # translations by `lookup_form` of the English

NOTHING = "∅"  # the language has no word here
_MAX_ENTRY_CHARACTERS = 200
_LEAST_COVERAGE = 0.05
_MOSTLY = 0.9
_OTHER_SEPARATORS = (";", ",", "=", "|", ":", " - ")


def read_dictionaries(
    paths: Sequence[Path], english_words: Counter[str], casing: Callable[[str], str]
) -> Dictionary:
    """The entries that can occur in text made of `english_words`, in the files' order.

    `casing` restores the capitals of a file that was written without them.
    """
    merged: dict[str, dict[str, None]] = {}
    for path in paths:
        pairs = _read_pairs(path)
        _check_direction(path, pairs, english_words)
        recase = casing if _is_uncased(pairs) else str
        for english, translation in pairs:
            if all(word in english_words for word in WORD.findall(english)):
                written = "" if translation == NOTHING else recase(join_words(translation.split()))
                merged.setdefault(english, {})[written] = None
    dictionary = {english: list(translations) for english, translations in merged.items()}
    if coverage(dictionary, english_words) < _LEAST_COVERAGE:
        raise UserError(
            f"{', '.join(map(str, paths))} translates under {_LEAST_COVERAGE:.0%} of the words in "
            f"the questions. Add, for a start: {', '.join(most_missed(dictionary, english_words))}."
        )
    return dictionary


def first_translations(
    paths: Sequence[Path], answers: Collection[str], casing: Callable[[str], str] = str
) -> dict[str, str]:
    """For each answer that has an entry, the first that does more than repeat the English."""
    found: dict[str, str] = {}
    for path in paths:
        pairs = _read_pairs(path)
        recase = casing if _is_uncased(pairs) else str
        wanted = {lookup_form(answer): answer for answer in answers}
        for english, translation in pairs:
            answer = wanted.get(english)
            if answer and translation != NOTHING and found.get(answer, english) == english:
                is_copy = translation == english
                found[answer] = english if is_copy else recase(join_words(translation.split()))
    return found


def coverage(dictionary: Dictionary, english_words: Counter[str]) -> float:
    """The share of running words that have an entry."""
    return sum(english_words[word] for word in dictionary) / max(1, english_words.total())


def most_missed(dictionary: Dictionary, english_words: Counter[str], count: int = 15) -> list[str]:
    return [word for word, _ in english_words.most_common() if word not in dictionary][:count]


def _read_pairs(path: Path) -> list[tuple[str, str]]:
    lines = {number: line for number, line in read_lines(path) if not line.startswith("#")}
    on_every_line = (s for s in ("\t", *_OTHER_SEPARATORS) if all(s in x for x in lines.values()))
    separator, pairs = next(on_every_line, "\t"), []
    for number, line in lines.items():
        cells = line.split(separator) if separator in line else line.split(None, 1)
        parts = [part for cell in cells if (part := unquoted(cell))]
        if not parts:  # a spreadsheet's empty row
            continue
        if len(parts) != 2 or len(line) > _MAX_ENTRY_CHARACTERS:
            raise UserError(
                f"{path}, line {number}: {line[:60]!r} is not an English word, a tab or space, and "
                f"one translation, in at most {_MAX_ENTRY_CHARACTERS} characters."
            )
        pairs.append((lookup_form(parts[0]), unicodedata.normalize("NFC", parts[1])))
    if not pairs:
        raise UserError(f"{path} has no entries. Write one like 'table<TAB>Tisch' a line.")
    return pairs


def _is_uncased(pairs: list[tuple[str, str]]) -> bool:
    """Real lower-case dictionaries have a few cased additions, so a few do not count."""
    return sum(text == text.lower() for _, text in pairs) > _MOSTLY * len(pairs)


def _check_direction(path: Path, pairs: list[tuple[str, str]], words: Counter[str]) -> None:
    differing = [(left, right.lower()) for left, right in pairs if left != right.lower()]
    left, right = (
        sum(words[word] for word in {pair[side] for pair in differing}) for side in (0, 1)
    )
    if right > left:
        raise UserError(f"{path} seems to translate into English. Put the English word first.")
