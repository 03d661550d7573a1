"""Batches of English questions beside their code-switched copies, aligned word by word."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random

import torch
import xxhash
from tokenizers import Encoding
from torch import Tensor

from xmdetr.data.question_table import QuestionTable
from xmdetr.data.sampling import Draw, EpochSampler, in_batches
from xmdetr.engine.stream import Source
from xmdetr.language.code_switching import CodeSwitcher, Span, Switched
from xmdetr.language.tokenizer import TextTokenizer, tokens_touching
from xmdetr.language.tokens import Tokens, encode_question, pad_tokens
from xmdetr.language.word_order import reordered
from xmdetr.streams.job import Job

_RATIOS = (0.7, 2.0)  # mostly every word, as in the questions that users will ask


@dataclass(frozen=True)
class Side:
    tokens: Tokens
    words: Tensor  # [batch, words, length]: each aligned word's share of each token, or zeros

    def by_word(self, states: Tensor) -> Tensor:
        """[batch, length, width] to [batch, words, width]."""
        with torch.autocast(states.device.type, enabled=False):
            return self.words @ states


@dataclass(frozen=True)
class ParallelBatch:
    english: Side
    switched: Side
    update: int
    picture_seeds: list[int]  # they follow from the text, so not from how an update is split
    counts: dict[str, int]

    @property
    def num_samples(self) -> int:
        return len(self.english.words)


@dataclass(frozen=True)
class ParallelSource(Source):
    table: QuestionTable
    sampler: EpochSampler
    english_tokenizer: TextTokenizer
    tokenizer: TextTokenizer
    switcher: CodeSwitcher
    english_rate: float
    reorder_rate: float
    job: Job

    def plans(self, first: int, total: int) -> Iterator[tuple[int, Sequence[Draw]]]:
        for update, draws in enumerate(self.sampler.updates(first), first):
            yield update, self.job.ranks.share(draws)

    def build(self, plan: tuple[int, Sequence[Draw]]) -> list[ParallelBatch]:
        update, draws = plan
        batches = in_batches([self._switch(draw) for draw in draws], self.job.batch_size)
        return [self.collate(batch, update) for batch in batches]

    def collate(self, pairs: Sequence[tuple[str, Switched]], update: int = 0) -> ParallelBatch:
        english, switched = [], []
        for text, copy in pairs:
            pieces = [piece for piece in copy.pieces if piece.new[0] < piece.new[1]]
            english.append(_words(self.english_tokenizer, text, [piece.old for piece in pieces]))
            switched.append(_words(self.tokenizer, copy.text, [piece.new for piece in pieces]))
        counts = dict.fromkeys(("words", "vectors"), sum(len(words) for _, words in english))
        counts |= dict.fromkeys(("pooled", "answers"), len(pairs))
        seeds = [xxhash.xxh32_intdigest(copy.text.encode()) for _, copy in pairs]
        return ParallelBatch(_side(english), _side(switched), update, seeds, counts)

    def _switch(self, draw: Draw) -> tuple[str, Switched]:
        text = self.table[draw.index].text
        random = Random(f"parallel/{self.job.seed}/{draw.epoch}/{draw.index}")
        if random.random() < self.english_rate:
            return text, self.switcher(text, 0, random)
        switched = self.switcher(text, random.uniform(*_RATIOS), random)
        reorders = random.random() < self.reorder_rate
        return text, reordered(switched, random) if reorders else switched


def _words(
    tokenizer: TextTokenizer, text: str, spans: list[Span]
) -> tuple[Encoding, list[list[int]]]:
    """The tokens of each span. The first and the last token count as words too."""
    encoding = encode_question(tokenizer, text, f"The question {text[:60]!r}")
    touched = [tokens_touching(encoding, [span]) for span in spans]
    return encoding, [[0], *touched, [len(encoding) - 1]]


def _side(texts: list[tuple[Encoding, list[list[int]]]]) -> Side:
    tokens = pad_tokens([encoding.ids for encoding, _ in texts])
    marks = torch.zeros(len(texts), max(len(words) for _, words in texts), tokens.ids.shape[1])
    places = [
        (row, word, token)
        for row, (_, words) in enumerate(texts)
        for word, touched in enumerate(words)
        for token in touched
    ]
    marks[torch.tensor(places).unbind(1)] = 1
    return Side(tokens, marks / marks.sum(2, keepdim=True).clamp(min=1))
