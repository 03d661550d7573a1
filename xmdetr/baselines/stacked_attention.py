"""Hops of question-guided attention over the feature grid (Yang et al., 2016)."""

from torch import Tensor, nn

from xmdetr.baselines.config import BaselineConfig
from xmdetr.baselines.network import Fused, Inputs, Network, RecurrentQuestion, attended


class _Hop(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        inner = max(1, width // 2)
        self.cells, self.query = nn.Linear(width, inner, bias=False), nn.Linear(width, inner)
        self.score = nn.Linear(inner, 1)

    def forward(self, cells: Tensor, query: Tensor) -> tuple[Tensor, Tensor]:
        return attended(self.score((self.cells(cells) + self.query(query)[:, None]).tanh()), cells)


class StackedAttention(Network):
    def __init__(self, config: BaselineConfig, channels: int, vocabulary: int) -> None:
        super().__init__(config, channels, vocabulary)
        self.question = RecurrentQuestion(nn.LSTM, vocabulary, self.width)
        self.picture = nn.Sequential(nn.Linear(channels, self.width), nn.Tanh())
        self.hops = nn.ModuleList(_Hop(self.width) for _ in range(config.layers))

    def forward(self, inputs: Inputs) -> Fused:
        cells, query = self.picture(inputs.cells), self.question(inputs)
        for hop in self.hops:
            found, weights = hop(cells, query)
            query = query + found
        return Fused(query, weights)
