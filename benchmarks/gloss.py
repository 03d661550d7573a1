"""The floor for any recipe: English words from the dictionary, in the question's own order."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from xmdetr.language.dictionary import read_dictionaries
from xmdetr.language.orthography import WORD, lookup_form, needs_space

_SHORTEST_STEM = 4  # in bytes: two letters of most scripts, and four Latin ones


class Gloss:
    def __init__(self, dictionary: Path, english_questions: Iterable[str]) -> None:
        """Of the English entries with one translation, that which those questions use most wins."""
        texts = [f" {' '.join(WORD.findall(lookup_form(text)))} " for text in english_questions]
        words, everything = Counter(" ".join(texts).split()), "".join(texts)
        entries = read_dictionaries([dictionary], words, str)
        by_use = sorted(entries, key=lambda english: everything.count(f" {english} "))
        self._english = {
            lookup_form(translation): english
            for english in by_use
            for translation in entries[english]
            if translation
        }

    def __call__(self, question: str) -> str:
        rest, glossed = " ".join(WORD.findall(lookup_form(question))), []
        while rest:
            english, length = self._first_words(rest)
            glossed.append(english)
            rest = rest[length:].lstrip()
        return f"{' '.join(glossed)}?"

    def _first_words(self, text: str) -> tuple[str, int]:
        """The longest entry that starts the text, or else its first word's longest known stem."""
        ends = [
            n for n in range(1, len(text)) if text[n] == " " or not needs_space(text[:n], text[n:])
        ]
        for end in reversed(ends := [*ends, len(text)]):
            if text[:end] in self._english:
                return self._english[text[:end]], end
        word = text[: ends[0]]
        stems = (word[:n] for n in reversed(range(1, len(word))))
        known = (s for s in stems if s in self._english and _is_a_stem(s))
        return self._english.get(next(known, ""), word), len(word)


def _is_a_stem(text: str) -> bool:
    is_syllable = "가" <= text <= "힣"  # one Hangul block is often a whole noun
    return is_syllable or len(text.encode()) >= _SHORTEST_STEM
