"""Dictionaries list "tall" and "hold", and questions have "taller" and "holding"."""

from collections.abc import Iterable, Iterator

from xmdetr.language.dictionary import Dictionary

_ENDINGS = (
    *(("'s", ""), ("s", ""), ("es", ""), ("ies", "y"), ("ves", "f"), ("men", "man")),
    *((ending, stem) for ending in ("ing", "ed", "er", "est") for stem in ("", "e")),
    *(("ied", "y"), ("ier", "y"), ("iest", "y")),
)


def with_inflected(dictionary: Dictionary, english_words: Iterable[str]) -> Dictionary:
    """A word without an entry takes the translations of its plain form."""
    inflected = {
        word: dictionary[base]
        for word in english_words
        if word not in dictionary
        for base in [next(filter(dictionary.__contains__, _bases(word)), None)]
        if base
    }
    return dictionary | inflected


def _bases(word: str) -> Iterator[str]:
    for ending, instead in _ENDINGS:
        stem = word.removesuffix(ending)
        if stem != word and len(stem + instead) > 2:
            yield stem + instead
            if stem[-1:] == stem[-2:-1]:  # "sitting"
                yield stem[:-1]
