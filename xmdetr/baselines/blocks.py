"""Pre-norm transformer blocks, each with its residual connection."""

from torch import Tensor, nn

from mdetr.models.attention import Attention


class AttentionBlock(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.norm, self.dropout = nn.LayerNorm(width), nn.Dropout(0)
        self.attention = Attention(width, heads)

    def forward(
        self,
        states: Tensor,
        keep: Tensor | None = None,
        other: Tensor | None = None,
        places: tuple[Tensor | int, Tensor | int] = (0, 0),
    ) -> Tensor:
        """To `other`, or else to itself. `places` are added to the queries and keys only."""
        own = self.norm(states)
        source = own if other is None else self.norm(other)
        found = self.attention(own + places[0], source + places[1], source, keep)
        return states + self.dropout(found)


class FeedForward(nn.Sequential):
    def __init__(self, width: int) -> None:
        inner = (nn.Linear(width, 4 * width), nn.ReLU(), nn.Linear(4 * width, width))
        super().__init__(nn.LayerNorm(width), *inner, nn.Dropout(0))

    def forward(self, states: Tensor) -> Tensor:
        return states + super().forward(states)
