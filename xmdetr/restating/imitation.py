"""An English question as it might be asked in a language, made from its dictionary and grammar."""

from collections import Counter
from dataclasses import dataclass
from itertools import takewhile
from random import Random

from xmdetr.language.code_switching import CodeSwitcher, Span
from xmdetr.language.dictionary import Dictionary
from xmdetr.language.orthography import needs_space
from xmdetr.restating.grammar import Grammar, Reordering
from xmdetr.restating.spelling import english_words, plain, tidied
from xmdetr.restating.word_classes import FUNCTION_WORDS, Part

# Of words. Real questions differ from any word-for-word rendering in each of these ways.
_LEFT_IN_ENGLISH, _INFLECTED, _COMPOUNDED = 0.03, 0.12, 0.15
_FILLER_ADDED, _FILLER_CHANGED, _NEIGHBOURS_SWAPPED = 0.05, 0.08, 0.02
_ENDINGS = 30


@dataclass(frozen=True)
class Imitation:
    text: str  # `plain`
    sources: list[Span]  # for each English word, what stands for it; empty if nothing does


class Imitator:
    def __init__(self, dictionary: Dictionary, grammar: Grammar) -> None:
        self._grammar = grammar
        forms = {
            english: [plain(tidied(one)).strip() for one in translations]
            for english, translations in dictionary.items()
        }
        self._endings = _endings(forms)
        if grammar.subject_marks:  # a form drawn at random would often mark the wrong role
            forms = {english: _unmarked(own) for english, own in forms.items()}
        # A dictionary gives the commonest translation first.
        self._switcher = CodeSwitcher({e: [*own[:1], *own[:2], *own] for e, own in forms.items()})
        self._fillers = [f for word in sorted(FUNCTION_WORDS) for f in forms.get(word, ()) if f]

    def __call__(self, words: list[str], random: Random) -> Imitation:
        english = " ".join(words)
        switched = self._switcher(english, 1, random)
        phrases = [english[slice(*piece.old)] for piece in switched.pieces]
        order = Reordering(self._grammar, phrases, random)
        slots = order.slots()
        for place in range(1, len(slots)):
            if random.random() < _NEIGHBOURS_SWAPPED:
                slots[place - 1], slots[place] = slots[place], slots[place - 1]
        text, spans, was_noun = "", [(0, 0)] * len(phrases), False
        for slot in slots:
            if self._fillers and random.random() < _FILLER_ADDED:
                text = _joined(text, random.choice(self._fillers))
            if isinstance(slot, str):
                mark, was_noun = plain(tidied(slot)).strip(), False
                text = text + mark if slot.startswith("-") or not mark else _joined(text, mark)
                continue
            translation = switched.text[slice(*switched.pieces[slot].new)]
            if written := self._varied(phrases[slot], translation, random).strip(","):
                is_noun = order.parts[slot] is Part.NOUN
                is_suffix = len(written) <= 2 and order.parts[slot] is Part.PREPOSITION
                joins = _COMPOUNDED if is_noun else is_suffix * self._grammar.postpositions / 2
                is_joined = was_noun and random.random() < joins
                text, was_noun = text + written if is_joined else _joined(text, written), is_noun
                spans[slot] = (len(text) - len(written), len(text))
        sources = [
            s for s, phrase in zip(spans, phrases, strict=True) for _ in english_words(phrase)
        ]
        return Imitation(text, sources)

    def _varied(self, english: str, translation: str, random: Random) -> str:
        if english in FUNCTION_WORDS:
            is_changed = self._fillers and random.random() < _FILLER_CHANGED
            return random.choice(self._fillers) if is_changed else translation
        if random.random() < _LEFT_IN_ENGLISH:
            return english
        if self._endings and translation and random.random() < _INFLECTED:
            old, new = random.choice(self._endings)
            return (translation.removesuffix(old) or translation) + new
        return translation


def _unmarked(forms: list[str]) -> list[str]:
    return [form for form in forms if len(form) < 2 or form[:-1] not in forms]


def _joined(text: str, word: str) -> str:
    return f"{text} {word}" if text and needs_space(text, word) else text + word


def _endings(forms: Dictionary) -> list[tuple[str, str]]:
    """The commonest ways in which an entry's further forms end otherwise than its first."""
    counts: Counter[tuple[str, str]] = Counter()
    for first, *others in forms.values():
        for other in others:
            stem = sum(takewhile(bool, map(str.__eq__, first, other)))
            if first != other and stem > len(first) / 2 and len(other) - stem <= 4:
                counts[first[stem:], other[stem:]] += 1
    return [ending for ending, _ in counts.most_common(_ENDINGS) if not ending[1].endswith(" ")]
