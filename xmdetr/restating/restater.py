"""A model that writes a question in English."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np
import torch
from tokenizers import Encoding
from torch import Tensor, nn

from mdetr.models.freezing import specialise_text_encoder
from xmdetr.constants import ENGLISH
from xmdetr.data.sampling import in_batches
from xmdetr.language.dictionary import Dictionary
from xmdetr.language.orthography import whole_words
from xmdetr.language.tokenizer import tokens_touching
from xmdetr.language.tokens import MAX_QUESTION_TOKENS, Tokens, pad_tokens
from xmdetr.restating.encoder import Encoder
from xmdetr.restating.grammar import Grammar
from xmdetr.restating.lexicon import Lexicon, Match
from xmdetr.restating.network import Evidence, Network
from xmdetr.restating.search import Written, search
from xmdetr.restating.spelling import Span, english_question, english_words, plain, tidied

_HINTS_A_TOKEN = 8
_QUESTIONS_AT_ONCE = 32


class Language(msgspec.Struct):
    """All that a restater was told of one. With it, the language can be rehearsed later."""

    dictionary: Dictionary
    grammar: Grammar
    answers: dict[str, str]  # the translation to show for each English entry


@dataclass(frozen=True)
class Restated:
    english: str
    lang: str | None  # None if it is none of the restater's, nor English
    typed: str
    links: Sequence[tuple[Span, Span]] | None = None  # an English word, and where it came from

    def own_words(self, spans: Sequence[Span]) -> str:
        """What was typed for these parts of the English."""
        if self.links is None:
            return whole_words(self.english, spans)
        sources = [
            source
            for (first, last), source in self.links
            if any(max(first, start) < min(last, end) for start, end in spans)
        ]
        return whole_words(self.typed, sources)


@dataclass(frozen=True)
class Questions:
    """A batch. The last two are as in `Evidence`."""

    tokens: Tokens
    hints: Tensor
    scores: Tensor


class Restater(nn.Module):
    beams = 4
    missed = 0.0

    def __init__(
        self, encoder: Encoder, network: Network, words: list[str], languages: dict[str, Language]
    ) -> None:
        super().__init__()
        self.encoder, self.network, self.words, self.languages = encoder, network, words, languages
        self.word_numbers = {word: number for number, word in enumerate(words)}

    @cached_property
    def lexicon(self) -> Lexicon:
        dictionaries = {lang: own.dictionary for lang, own in self.languages.items()}
        return Lexicon(dictionaries, self.words)

    def extended(self, words: Iterable[str], languages: dict[str, Language]) -> "Restater":
        """One that takes this one's place. A language that it has already is replaced."""
        every = [*self.words, *sorted(set(words) - set(self.words))]
        if len(every) > len(self.words):
            self.network.add_words(self.encoder.meanings(every)[len(self.words) :])
        return Restater(self.encoder, self.network, every, self.languages | languages)

    def place(self, device: torch.device, dtype: torch.dtype) -> None:
        specialise_text_encoder(self.encoder.layers, device, dtype)
        self.to(device)

    def encoded(self, text: str) -> Encoding:
        """Users' questions are checked before. An imitation may come out too long."""
        encoding = self.encoder.tokenizer.encode(text)
        encoding.truncate(MAX_QUESTION_TOKENS)
        return encoding

    def batch(self, encodings: Sequence[Encoding], matches: Sequence[Sequence[Match]]) -> Questions:
        tokens = pad_tokens([encoding.ids for encoding in encodings])
        hints = np.zeros((*tokens.ids.shape, _HINTS_A_TOKEN), np.int64)
        scores = np.zeros(hints.shape, np.float32)
        for row, (encoding, own) in enumerate(zip(encodings, matches, strict=True)):
            found: dict[int, dict[int, float]] = {}
            touched = {m[:2]: tokens_touching(encoding, [m[:2]]) for m in own}
            for match in own:  # the best come first
                numbers = [self.word_numbers.get(word) for word in english_words(match.english)]
                for token in touched[match[:2]]:
                    for number in filter(None, numbers):
                        found.setdefault(token, {}).setdefault(number, match.score)
            for token, scored in found.items():
                for place, hint in zip(range(_HINTS_A_TOKEN), scored.items(), strict=False):
                    hints[row, token, place], scores[row, token, place] = hint
        return Questions(tokens, torch.from_numpy(hints), torch.from_numpy(scores))

    def evidence(self, asked: Questions) -> Evidence:
        device = self.network.meanings.device
        tokens = Tokens(asked.tokens.ids.to(device), asked.tokens.keep.to(device))
        hints, scores = asked.hints.to(device), asked.scores.to(device)
        return Evidence(self.encoder(tokens), tokens.keep, hints, scores)

    @torch.no_grad()
    def restate(self, questions: Sequence[str], lang: str | None = None) -> list[Restated]:
        """English stays as it is. Without `lang`, each question's is found from its words."""
        lang = lang and self._own_name(lang)
        typed = [tidied(question) for question in questions]
        texts = [plain(text) for text in typed]
        readings = [self.lexicon.read(text, lang) for text in texts]
        done = [Restated(q, lang or ENGLISH, q) for q in questions]
        foreign = [number for number, one in enumerate(readings) if not one.is_english]
        encodings = {number: self.encoded(texts[number]) for number in foreign}
        foreign.sort(key=lambda number: len(encodings[number]))
        for numbers in in_batches(foreign, _QUESTIONS_AT_ONCE):
            asked = self.batch(*zip(*((encodings[n], readings[n].matches) for n in numbers)))
            found = search(self.network, self.evidence(asked), self.beams)
            for n, candidates in zip(numbers, found, strict=True):
                best = max(candidates, key=lambda one: self._merit(one, readings[n].matches))
                english, spans = english_question([self.words[word] for word in best.words])
                links = list(zip(spans, (encodings[n].offsets[t] for t in best.pointed)))
                done[n] = Restated(english, readings[n].lang, typed[n], links)
        return done

    def _own_name(self, lang: str) -> str:
        """pt-BR is read as pt, unless it has a dictionary of its own."""
        names = {name.lower(): name for name in (ENGLISH, *self.languages)}
        given = lang.lower().replace("_", "-")
        return names.get(given) or names.get(given.partition("-")[0], lang)

    def _merit(self, written: Written, matches: Sequence[Match]) -> float:
        used = {self.words[word] for word in written.words}
        said: dict[int, float] = {}
        for m in matches:
            if used.issuperset(m.english.split()):
                for place in range(m.start, m.end):
                    said[place] = max(said.get(place, 0), m.score / (m.end - m.start))
        return written.score + self.missed * sum(said.values())
