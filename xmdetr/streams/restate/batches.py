"""Questions in a language, real or imitated, beside the English that they should become."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import torch
from torch import Tensor, nn

from xmdetr.data.sampling import in_batches
from xmdetr.language.code_switching import Span
from xmdetr.language.tokenizer import tokens_touching
from xmdetr.restating.imitation import Imitator
from xmdetr.restating.lexicon import Match
from xmdetr.restating.network import END
from xmdetr.restating.restater import Questions, Restater
from xmdetr.restating.spelling import english_question, plain

UNSCORED = -100
# So that it can read a language, or a word, that no dictionary has.
_LANGUAGE_HIDDEN, _WORD_HIDDEN = 0.25, 0.08
_LEFT_IN_ENGLISH = 0.12  # the only natural sentences, and the encoder makes languages look alike


@dataclass(frozen=True)
class Pair:
    text: str  # `plain`
    matches: Sequence[Match]
    english: list[str]
    sources: Sequence[Span] = ()  # of each English word, where that is known


@dataclass(frozen=True)
class PairBatch:
    questions: Questions
    wanted: Tensor  # [B, T]
    sources: Tensor  # [B, T, S]: the tokens that each word should point at, if any
    num_samples: int
    counts: dict[str, int]


class Imitating:
    def __init__(self, restater: Restater) -> None:
        self._lexicon = restater.lexicon
        self._imitators = {
            lang: Imitator(own.dictionary, own.grammar) for lang, own in restater.languages.items()
        }

    def pair(self, english: list[str], lang: str, random: Random) -> Pair:
        if random.random() < _LEFT_IN_ENGLISH:
            text, spans = english_question(english)
            return Pair(plain(text), [], english, spans)
        made = self._imitators[lang](english, random)
        is_hidden = random.random() < _LANGUAGE_HIDDEN
        reading = self._lexicon.read(made.text, *((None, lang) if is_hidden else (lang, None)))
        lost = {word for word in english if random.random() < _WORD_HIDDEN}
        spans = [span for word, span in zip(english, made.sources, strict=True) if word in lost]
        matches = [
            match
            for match in reading.matches
            if match.score < 0.5 or not any(a < match.end and match.start < b for a, b in spans)
        ]
        return Pair(made.text, matches, english, made.sources)


def collate(restater: Restater, pairs: Sequence[Pair], rows: int) -> list[PairBatch]:
    """In batches of like length, which need little padding."""
    ordered = sorted(pairs, key=lambda pair: len(restater.encoded(pair.text)) + len(pair.english))
    return [_batch(restater, some) for some in in_batches(ordered, rows)]


def _batch(restater: Restater, pairs: Sequence[Pair]) -> PairBatch:
    encodings = [restater.encoded(pair.text) for pair in pairs]
    questions = restater.batch(encodings, [pair.matches for pair in pairs])
    rows = [[*(restater.word_numbers[word] for word in p.english), END] for p in pairs]
    wanted = nn.utils.rnn.pad_sequence(list(map(torch.tensor, rows)), True, UNSCORED)
    sources = torch.zeros(*wanted.shape, questions.hints.shape[1], dtype=torch.bool).numpy()
    for row, (pair, encoding) in enumerate(zip(pairs, encodings, strict=True)):
        for word, span in enumerate(pair.sources):
            sources[row, word, tokens_touching(encoding, [span])] = True
    counts = {"words": sum(map(len, rows)), "pointer": int(sources.any(2).sum())}
    return PairBatch(questions, wanted, torch.from_numpy(sources), len(pairs), counts)
