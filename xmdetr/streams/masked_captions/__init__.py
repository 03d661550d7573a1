"""VisualBERT's first stage: name a caption's hidden words, with its picture in view."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from mdetr.errors import UserError
from xmdetr.baselines.model import Baseline
from xmdetr.baselines.visualbert import VisualBert
from xmdetr.data.captions import read_captions
from xmdetr.data.records import picture_id
from xmdetr.data.sampling import Draw, EpochSampler, in_batches
from xmdetr.engine.stream import Stream
from xmdetr.streams.captions import note_captions
from xmdetr.streams.job import Job
from xmdetr.streams.mlm.batches import MaskedBatch, Masker
from xmdetr.vqa.pictures import Picture, PictureEncoder, PictureReader

log = logging.getLogger(__name__)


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


class MaskedCaptionStream:
    """Its own source and objective."""

    def __init__(self, job: Job, *, captions: Path, caption_img_path: Path | None) -> None:
        self._job, self.weights = job, {"mlm": 1.0}
        self.captions = read_captions(captions, job.lang, caption_img_path, "train", ())
        self._pictures_id = note_captions(self.captions, captions, job)
        job.pictures |= {picture_id(caption.picture) for caption in self.captions}
        indices = np.arange(len(self.captions))
        self._sampler = EpochSampler(indices, indices, 1, job.run.samples_per_update, job.seed)
        self._broken: set[str] = set()

    def stream(self, model: Baseline, encoder: PictureEncoder, steps: int | None) -> Stream:
        self._model, self._encoder, self.reader = model, encoder, PictureReader(encoder)
        self.masker = Masker(model.tokenizer, torch.arange(model.tokenizer.size), self._job)
        return Stream(
            "captions", self, self, share=0, lead=steps or self._sampler.updates_per_epoch
        )

    def report(self) -> None:
        if broken := set().union(*self._job.ranks.gather(self._broken)):
            log.info(
                "Skipped %d broken pictures of captions, such as %s.", len(broken), min(broken)
            )

    def plans(self, first: int, total: int) -> Iterator[Sequence[Draw]]:
        return map(self._job.ranks.share, self._sampler.updates(first))

    def inputs_read(self, updates: int) -> dict[str, str]:
        return {"pictures": self._pictures_id(self._sampler.drawn(updates))}

    def build(self, plan: Sequence[Draw]) -> list[MaskedCaptions]:
        return [self._batch(draws) for draws in in_batches(plan, self._job.batch_size)]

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

    def __call__(self, batch: MaskedCaptions) -> dict[str, Tensor]:
        self._broken.update(batch.broken)
        network, tokens = self._model.network, batch.text.tokens
        assert isinstance(network, VisualBert)
        if not batch.pictures:
            return {"mlm": torch.zeros((), device=tokens.ids.device, requires_grad=True)}
        inputs = self._model.inputs(self._encoder(batch.pictures), tokens)
        hidden = network.word_states(inputs).flatten(0, 1).index_select(0, batch.text.positions)
        logits = network.lm_head(hidden).float()
        return {"mlm": F.cross_entropy(logits, batch.text.rows, reduction="sum")}
