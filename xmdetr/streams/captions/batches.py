"""Batches of pictures with their captions in two languages."""

import string
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from xmdetr.data.records import Caption
from xmdetr.data.sampling import EpochSampler
from xmdetr.engine.ranks import Ranks
from xmdetr.language.orthography import join_words
from xmdetr.language.tokenizer import TextTokenizer
from xmdetr.language.tokens import Tokens, pad_tokens
from xmdetr.vqa.pictures import Picture, PictureReader

PAIRINGS = ("new_image", "en_image", "en_new")
_WITHOUT_PUNCTUATION = str.maketrans(dict.fromkeys(string.punctuation, " "))


@dataclass(frozen=True)
class CaptionBatch:
    """One rank's part of an update, which may be empty."""

    pictures: list[Picture]
    texts: dict[str, Tokens]  # "new", and "en" where the captions have English
    first_row: int  # where this part starts in the update
    picture_numbers: Tensor  # [the whole update], equal for captions of one picture

    @property
    def num_samples(self) -> int:
        return len(self.pictures)

    @property
    def counts(self) -> dict[str, int]:
        return dict.fromkeys(PAIRINGS if "en" in self.texts else PAIRINGS[:1], self.num_samples)


def caption_text(caption: str) -> str:
    """Lower case and without ASCII punctuation, as published, and with no segmenter's spaces."""
    return join_words(caption.lower().translate(_WITHOUT_PUNCTUATION).split())


@dataclass(frozen=True)
class CaptionSource:
    captions: Sequence[Caption]
    sampler: EpochSampler
    tokenizer: TextTokenizer
    reader: PictureReader
    max_tokens: int
    ranks: Ranks
    pictures_id: Callable[[np.ndarray], str]  # of the pictures of these samples

    def plans(self, first: int, total: int) -> Iterator[list[Caption]]:
        for draws in self.sampler.updates(first):
            yield [self.captions[draw.index] for draw in draws]

    def inputs_read(self, updates: int) -> dict[str, str]:
        return {"pictures": self.pictures_id(self.sampler.drawn(updates))}

    def build(self, update: Sequence[Caption]) -> list[CaptionBatch]:
        """Always one batch: captions in separate passes would not be each other's negatives."""
        rows = self.ranks.share(range(len(update)))
        own = [update[row] for row in rows]
        texts = {"new": self._tokens([caption.text for caption in own])}
        if update[0].english is not None:
            texts["en"] = self._tokens([caption.english or "" for caption in own])
        numbers = {caption.picture: number for number, caption in enumerate(update)}
        same = torch.tensor([numbers[caption.picture] for caption in update])
        pictures = [self.reader.read(Path(caption.picture)) for caption in own]
        return [CaptionBatch(pictures, texts, rows[0] if rows else 0, same)]

    def _tokens(self, captions: list[str]) -> Tokens:
        rows = (self.tokenizer.encode(caption_text(caption)).ids for caption in captions)
        return pad_tokens([[*ids[:-1][: self.max_tokens - 1], ids[-1]] for ids in rows])
