"""Gated-tanh attention over regions or the grid (Anderson et al., 2018; Teney et al., 2018)."""

from torch import Tensor, nn

from xmdetr.baselines.config import BaselineConfig
from xmdetr.baselines.network import Fused, Inputs, Network, RecurrentQuestion, attended


def _gated_tanh(halves: Tensor) -> Tensor:
    value, gate = halves.chunk(2, -1)
    return value.tanh() * gate.sigmoid()


class TopDown(Network):
    def __init__(self, config: BaselineConfig, channels: int, vocabulary: int) -> None:
        super().__init__(config, channels, vocabulary)
        width = self.width
        self.question = RecurrentQuestion(nn.GRU, vocabulary, width)
        # Together one layer on a cell joined with the question, whose half is computed once.
        self.cell_half = nn.Linear(channels, 2 * width)
        self.question_half = nn.Linear(width, 2 * width, bias=False)
        self.score = nn.Linear(width, 1)
        self.asked, self.seen = nn.Linear(width, 2 * width), nn.Linear(channels, 2 * width)
        self.hidden, self.norm = nn.Linear(width, 2 * width), nn.LayerNorm(width)
        nn.init.ones_(self.seen.bias)  # as in lstm.py

    def forward(self, inputs: Inputs) -> Fused:
        question = self.question(inputs)
        joined = self.cell_half(inputs.cells) + self.question_half(question)[:, None]
        picture, weights = attended(self.score(_gated_tanh(joined)), inputs.cells)
        product = _gated_tanh(self.asked(question)) * _gated_tanh(self.seen(picture))
        return Fused(_gated_tanh(self.hidden(self.norm(product.float()))), weights)
