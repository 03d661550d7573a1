"""How a language writes its words: what a word is, its capitals, and where spaces go."""

import unicodedata
from collections import Counter
from collections.abc import Iterable

import regex

WORD = regex.compile(r"\w+(?:['’-]\w+)*")
UNSPACED = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
    r"ー\u3000-\u303f\uff00-\uff0f\uff1a-\uff1f]"
)
_MID_SENTENCE_WORD = regex.compile(rf"(?<=[\w,;] ){WORD.pattern}")
_SHORTEST_COMPOUND_HEAD = 4
_COMMON_WORDS = 4000
_NOUN_CAPITALISING_SHARE = 0.3  # of those: German has 0.4, and names alone make up to 0.2
_NAME_FREQUENCY = 3e-5  # a capitalised word that is rarer than this proves nothing


def lookup_form(text: str) -> str:
    """One spelling for all Unicode forms, cases and spacings of a word or phrase."""
    return " ".join(unicodedata.normalize("NFC", text).lower().replace("’", "'").split())


def needs_space(left: str, right: str) -> bool:
    return not (UNSPACED.match(left[-1:]) or UNSPACED.match(right[:1]))


def join_words(words: Iterable[str]) -> str:
    text = ""
    for word in words:
        text += f" {word}" if text and needs_space(text, word) else word
    return text


def whole_words(text: str, spans: Iterable[tuple[int, int]]) -> str:
    """The words that the spans touch. In a script without spaces, just their characters."""
    touched = {place for start, end in spans for place in range(start, end)}
    for word in WORD.finditer(text):
        if touched.intersection(range(*word.span())) and not UNSPACED.search(word[0]):
            touched.update(range(*word.span()))
    return join_words("".join(c if i in touched else " " for i, c in enumerate(text)).split())


def capitalised(text: str) -> str:
    return text[:1].title() + text[1:]


class Casing:
    """The usual mid-sentence form of each word, as counted in the language's own text."""

    def __init__(self, lines: Iterable[str]) -> None:
        text = unicodedata.normalize("NFC", "\n".join(lines))
        counts = Counter(_MID_SENTENCE_WORD.findall(text))
        common = [form[0].isupper() for form, _ in counts.most_common(_COMMON_WORDS)]
        self._capitalises_nouns = sum(common) > _NOUN_CAPITALISING_SHARE * len(common)
        rare = _NAME_FREQUENCY * counts.total()
        self._usual = {
            form.lower(): form
            for form, count in reversed(counts.most_common())
            # Where only names have capitals, an everyday word in a title must not pass for one.
            if self._capitalises_nouns or (count > rare and form.lower() not in counts)
        }

    def __call__(self, lower_case: str) -> str:
        return WORD.sub(lambda word: self._case(word[0]), lower_case)

    def _case(self, word: str) -> str:
        if word in self._usual:
            return self._usual[word]
        if self._capitalises_nouns:  # a compound is a noun if its last part is
            for start in range(1, len(word) - _SHORTEST_COMPOUND_HEAD + 1):
                if head := self._usual.get(word[start:]):
                    return capitalised(word) if head[0].isupper() else word
        return word
