"""Frozen encoders' outputs are far from zero mean and unit variance, which slows a new model.

They are standardised while it trains. That is linear, so it can then fold into the next layer,
and a stored MDETR keeps the published layout.
"""

from typing import Self

import torch
from torch import Tensor, nn

_FLOOR = 0.1  # of a typical variance, for features that hardly vary in the sample


class Standardiser(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width), persistent=False)
        self.register_buffer("spread", torch.ones(width), persistent=False)

    def fit(self, sample: Tensor) -> Self:
        """To [vectors, width]."""
        variance = sample.float().var(0, correction=0)
        self.spread = (variance + _FLOOR * variance.median() + 1e-6).sqrt()
        self.mean = sample.float().mean(0)
        return self

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) / self.spread

    def folded(self, weights: dict[str, Tensor], layer: str) -> dict[str, Tensor]:
        """The weights with which `layer` computes the same from raw features."""
        weight, bias = weights[f"{layer}.weight"], weights[f"{layer}.bias"]
        matrix = weight.flatten(1) / self.spread.cpu()
        shifted = bias - matrix @ self.mean.cpu()
        return {f"{layer}.weight": matrix.view(weight.shape), f"{layer}.bias": shifted}
