"""Frozen encoders' outputs are far from zero mean and unit variance, which slows a new model.

They are standardised while it trains. That is linear, so it then folds into the next layer, and
the stored model has MDETR's own layout.
"""

from torch import Tensor, nn

_FLOOR = 0.1  # of a typical variance, for features that hardly vary in the sample


class Standardiser(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, sample: Tensor) -> None:
        """From [vectors, width]."""
        super().__init__()
        variance = sample.float().var(0, correction=0)
        spread = (variance + _FLOOR * variance.median() + 1e-6).sqrt()
        self.register_buffer("mean", sample.float().mean(0), persistent=False)
        self.register_buffer("spread", spread, persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) / self.spread

    def folded(self, weights: dict[str, Tensor], layer: str) -> dict[str, Tensor]:
        """The weights with which `layer` computes the same from raw features."""
        weight, bias = weights[f"{layer}.weight"], weights[f"{layer}.bias"]
        matrix = weight.flatten(1) / self.spread.cpu()
        shifted = bias - matrix @ self.mean.cpu()
        return {f"{layer}.weight": matrix.view(weight.shape), f"{layer}.bias": shifted}
