"""Batches of text in which some tokens are hidden."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from xmdetr.data.corpus import Corpus
from xmdetr.data.sampling import in_batches
from xmdetr.language.tokenizer import TextTokenizer
from xmdetr.language.tokens import Tokens, pad_tokens
from xmdetr.stored import identity
from xmdetr.streams.job import Job

_MASKED_SHARE = 0.15
_SHOWN_AS_MASK, _SHOWN_AS_OTHER = 0.8, 0.1  # the rest are left as they are


@dataclass(frozen=True)
class MaskedBatch:
    tokens: Tokens
    positions: Tensor  # [hidden tokens], indices into the flattened batch
    rows: Tensor  # [hidden tokens], the embedding rows of the true tokens

    @property
    def num_samples(self) -> int:
        return len(self.tokens.ids)

    @property
    def counts(self) -> dict[str, int]:
        return {"mlm": len(self.positions)}


class Masker:
    def __init__(self, tokenizer: TextTokenizer, row_of_token: Tensor, job: Job) -> None:
        self._tokenizer, self._job = tokenizer, job
        # The head scores only tokens with a row, so only those can be asked for.
        self._row_of_token = row_of_token.cpu().numpy().copy()
        self._row_of_token[tokenizer.special_ids] = -1
        self._maskable = np.flatnonzero(self._row_of_token >= 0)

    def mask(self, number: int, passage: str) -> tuple[np.ndarray, np.ndarray]:
        """The tokens to show, and the row to predict at each, or -1."""
        random = np.random.default_rng([self._job.seed, number])
        first, *words, last = self._tokenizer.encode(passage).ids
        room = self._job.max_seq_length - 2
        start = random.integers(max(0, len(words) - room) + 1)  # so that every part is seen
        ids = np.array([first, *words[start : start + room], last])
        rows = self._row_of_token[ids]
        hidden = (random.random(len(ids)) < _MASKED_SHARE) & (rows >= 0)
        how, others = random.random(len(ids)), random.choice(self._maskable, len(ids))
        shown = np.where(hidden & (how < _SHOWN_AS_MASK + _SHOWN_AS_OTHER), others, ids)
        shown[hidden & (how < _SHOWN_AS_MASK)] = self._tokenizer.mask_id
        return shown, np.where(hidden, rows, -1)

    def collate(self, samples: Sequence[tuple[np.ndarray, np.ndarray]]) -> MaskedBatch:
        tokens = pad_tokens([shown for shown, _ in samples])
        rows = torch.full_like(tokens.ids, -1)
        if samples:
            rows[tokens.keep] = torch.from_numpy(np.concatenate([wanted for _, wanted in samples]))
        positions = (rows.flatten() >= 0).nonzero()[:, 0]
        return MaskedBatch(tokens, positions, rows.flatten()[positions])


class MaskedTextSource:
    def __init__(self, corpus: Corpus, masker: Masker, job: Job) -> None:
        self._corpus, self._masker, self._job = corpus, masker, job
        self._updates, self._digests = self._read(), [""]

    def plans(self, first: int, total: int) -> Iterator[Sequence[tuple[int, str]]]:
        self.inputs_read(first)
        for update in self._updates:
            yield self._job.ranks.share(update)

    def inputs_read(self, updates: int) -> dict[str, str]:
        while len(self._digests) <= updates:
            next(self._updates)
        return {"text": self._digests[updates]}

    def _read(self) -> Iterator[list[tuple[int, str]]]:
        """One pass serves both, since a resumed run may have gigabytes to skip."""
        passages = enumerate(self._corpus.shuffled(self._job.seed))
        while update := list(islice(passages, self._job.run.samples_per_update)):
            self._digests.append(identity.of_value(self._digests[-1], update))
            yield update

    def build(self, plan: Sequence[tuple[int, str]]) -> list[MaskedBatch]:
        # Like lengths go together, which saves padding and leaves the update as it is.
        samples = sorted((self._masker.mask(*one) for one in plan), key=lambda pair: len(pair[0]))
        return list(map(self._masker.collate, in_batches(samples, self._job.batch_size)))
