"""VisualBERT's first stage: name a caption's hidden words, with its picture in view."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from mdetr.errors import UserError
from xmdetr.baselines.model import Baseline
from xmdetr.baselines.visualbert import VisualBert
from xmdetr.batches.masked_text import MaskedBatch, Masker
from xmdetr.batches.pictures import Picture, PictureEncoder, PictureReader
from xmdetr.data.records import Caption
from xmdetr.data.sampling import Draw, EpochSampler, in_batches, share_of
from xmdetr.engine.ranks import Ranks


@dataclass(frozen=True)
class MaskedCaptions:
    pictures: list[Picture]
    text: MaskedBatch
    broken: list[str]  # the pictures that were skipped

    @property
    def num_samples(self) -> int:
        return len(self.pictures)

    @property
    def counts(self) -> dict[str, int]:
        return self.text.counts


@dataclass(frozen=True)
class MaskedCaptionSource:
    captions: Sequence[Caption]
    sampler: EpochSampler
    masker: Masker
    reader: PictureReader
    batch_size: int
    ranks: Ranks
    pictures_id: Callable[[np.ndarray], str]  # of the pictures of these samples

    def plans(self, first: int, total: int) -> Iterator[Sequence[Draw]]:
        for draws in self.sampler.updates(first):
            yield share_of(draws, self.ranks.rank, self.ranks.size)

    def inputs_read(self, updates: int) -> dict[str, str]:
        return {"pictures": self.pictures_id(self.sampler.drawn(updates))}

    def build(self, plan: Sequence[Draw]) -> list[MaskedCaptions]:
        return [self._batch(draws) for draws in in_batches(plan, self.batch_size)]

    def _batch(self, draws: Sequence[Draw]) -> MaskedCaptions:
        pictures, samples, broken = [], [], []
        for draw in draws:
            caption = self.captions[draw.index]
            try:
                pictures.append(self.reader.read(Path(caption.picture)))
            except (UserError, OSError):  # pictures from the web often are
                broken.append(caption.picture)
                continue
            in_english = caption.english and (draw.epoch + draw.index) % 2
            number = draw.epoch * len(self.captions) + draw.index
            samples.append(
                self.masker.mask(number, str(caption.english) if in_english else caption.text)
            )
        return MaskedCaptions(pictures, self.masker.collate(samples), broken)


class MaskedCaptionObjective:
    def __init__(self, model: Baseline, encoder: PictureEncoder) -> None:
        self._model, self._encoder = model, encoder
        self.weights = {"mlm": 1.0}
        self.broken: set[str] = set()

    def __call__(self, batch: MaskedCaptions) -> dict[str, Tensor]:
        self.broken.update(batch.broken)
        network, tokens = self._model.network, batch.text.tokens
        assert isinstance(network, VisualBert)
        if not batch.pictures:
            return {"mlm": torch.zeros((), device=tokens.ids.device, requires_grad=True)}
        inputs = self._model.inputs(self._encoder(batch.pictures), tokens.ids, tokens.keep)
        hidden = network.word_states(inputs).flatten(0, 1).index_select(0, batch.text.positions)
        logits = network.lm_head(hidden).float()
        return {"mlm": F.cross_entropy(logits, batch.text.rows, reduction="sum")}
