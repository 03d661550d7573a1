"""Swapping a question's words for translations, with character spans following their words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random

import regex

from xmdetr.language.dictionary import Dictionary
from xmdetr.language.orthography import WORD, capitalised, lookup_form, needs_space

Span = tuple[int, int]  # half-open, in characters

_WORD_OR_MARK = regex.compile(rf"({WORD.pattern})|\S")
_FIRST_RATIO, _LAST_RATIO = 0.3, 1.0


def scheduled_ratio(progress: float) -> float:
    """The published share of words to swap, when `progress` (0..1) of the run is done."""
    return _FIRST_RATIO + (_LAST_RATIO - _FIRST_RATIO) * progress


@dataclass(frozen=True)
class Piece:
    """A word, phrase or mark of the English text, and what stands for it in the new text."""

    old: Span
    new: Span
    swapped: bool


@dataclass(frozen=True)
class Switched:
    text: str
    pieces: list[Piece]

    def carry(self, span: Sequence[int]) -> Span:
        """Where the words of an English span are now."""
        start, end = span
        parts = []
        for piece in self.pieces:
            first, last = max(start, piece.old[0]), min(end, piece.old[1])
            if first < last:
                shift = piece.new[0] - piece.old[0]
                parts.append(piece.new if piece.swapped else (first + shift, last + shift))
        return (parts[0][0], parts[-1][1]) if parts else (0, 0)


@dataclass(frozen=True)
class _Unit:
    span: Span
    num_words: int
    translations: list[str]


class CodeSwitcher:
    def __init__(self, dictionary: Dictionary) -> None:
        self.dictionary = dictionary
        self._longest = max((len(_WORD_OR_MARK.findall(entry)) for entry in dictionary), default=1)

    def __call__(
        self, text: str, ratio: float, random: Random, spans: Sequence[Sequence[int]] = ()
    ) -> Switched:
        """Swap random words until `ratio` of them are swapped, or no other can be.

        The words in `spans` name boxes: they are never dropped, nor merged with a neighbour.
        """
        units = list(self._units(text, spans))
        remaining = ratio * sum(unit.num_words for unit in units)
        chosen = {}
        for unit in random.sample(units, len(units)):
            if unit.translations and (remaining > 0 or ratio >= 1):
                chosen[unit.span] = random.choice(unit.translations)
                remaining -= unit.num_words
        return _write(text, units, chosen)

    def _units(self, text: str, spans: Sequence[Sequence[int]]) -> Iterator[_Unit]:
        """The text in dictionary entries, longest first, and the words left between them."""
        words = list(_WORD_OR_MARK.finditer(text))
        named_by = [
            [start < word.end() and word.start() < end for start, end in spans] for word in words
        ]
        first = 0
        while first < len(words):
            for last in reversed(range(first, min(first + self._longest, len(words)))):
                span = (words[first].start(), words[last].end())
                found = self.dictionary.get(lookup_form(text[slice(*span)]), [])
                if found and all(named == named_by[first] for named in named_by[first : last + 1]):
                    break
            if any(named_by[first]):
                found = [translation for translation in found if translation]
            yield _Unit(span, sum(bool(word[1]) for word in words[first : last + 1]), found)
            first = last + 1


def _write(english: str, units: list[_Unit], chosen: dict[Span, str]) -> Switched:
    text, pieces, previous_end = "", [], 0
    for unit in units:
        start, end = unit.span
        written = chosen.get(unit.span, english[start:end])
        if written and not text and english.lstrip()[:1].isupper():
            written = capitalised(written[:1])[:1] + written[1:]
        if written and text and start > previous_end and needs_space(text, written):
            text += " "
        pieces.append(Piece(unit.span, (len(text), len(text) + len(written)), unit.span in chosen))
        text, previous_end = text + written, end
    return Switched(text, pieces)
