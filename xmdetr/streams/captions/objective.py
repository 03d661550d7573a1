"""Symmetric InfoNCE between a picture and its captions. N: the captions of all ranks."""

import torch
from torch import Tensor
from torch.nn import functional as F

from xmdetr.engine.ranks import Ranks
from xmdetr.language.tokens import Tokens
from xmdetr.streams.captions.batches import CaptionBatch
from xmdetr.vqa.english_model import EnglishModel
from xmdetr.vqa.pictures import PictureEncoder

_TEMPERATURE = 0.07


class ContrastiveObjective:
    def __init__(self, model: EnglishModel, encoder: PictureEncoder, ranks: Ranks) -> None:
        assert model.projections is not None
        self._model, self._projections = model, model.projections
        self._encoder, self._ranks = encoder, ranks
        self.weights = {"new_image": 0.5, "en_image": 0.5, "en_new": 1.0}

    def embed(self, batch: CaptionBatch) -> dict[str, Tensor]:
        """[N, width] for "image" and each language, not normalised, gathered from all ranks."""
        sides, width = ["image", *batch.texts], self._projections.image.out_features
        if batch.num_samples:
            means = self._encoder.features(batch.pictures)
            pictures = torch.stack([self._model.picture_summary(mean) for mean in means])
            texts = [self._projections.text(self._pooled(text)) for text in batch.texts.values()]
            own = torch.cat([self._projections.image(pictures), *texts], 1).float()
        else:  # this rank still takes part in both exchanges
            own = self._projections.image.weight.new_zeros(0, len(sides) * width).requires_grad_()
        gathered = self._ranks.concatenate(own, batch.first_row, len(batch.picture_numbers))
        return dict(zip(sides, gathered.split(width, 1), strict=True))

    def __call__(self, batch: CaptionBatch) -> dict[str, Tensor]:
        unit = {side: F.normalize(vectors) for side, vectors in self.embed(batch).items()}
        numbers = batch.picture_numbers
        rows = slice(batch.first_row, batch.first_row + batch.num_samples)
        own = torch.arange(len(numbers), device=numbers.device)[rows]
        # Another caption of the same picture is no negative.
        excluded = (numbers[rows, None] == numbers).scatter(1, own[:, None], False)

        def one_way(query: str, key: str) -> Tensor:
            logits = unit[query][rows] @ unit[key].T / _TEMPERATURE
            return F.cross_entropy(logits.masked_fill(excluded, -torch.inf), own, reduction="sum")

        with torch.autocast(numbers.device.type, enabled=False):
            pairs = {name: name.split("_") for name in batch.counts}
            return {name: (one_way(a, b) + one_way(b, a)) / 2 for name, (a, b) in pairs.items()}

    def _pooled(self, tokens: Tokens) -> Tensor:
        return tokens.mean(self._model.text_states(tokens.ids, tokens.keep))
