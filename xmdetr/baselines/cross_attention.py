"""Frozen encoders under layers of self-attention, cross-attention both ways and feed-forward."""

import torch
from torch import Tensor, nn

from xmdetr.baselines.blocks import AttentionBlock, FeedForward
from xmdetr.baselines.config import BaselineConfig
from xmdetr.baselines.frozen_text import FrozenText
from xmdetr.baselines.network import Fused, Inputs, Network


class _Layer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.among_cells, self.among_words, self.to_words, self.to_cells = (
            AttentionBlock(width, heads) for _ in range(4)
        )
        self.cell_layer, self.word_layer = FeedForward(width), FeedForward(width)

    def forward(
        self, cells: Tensor, places: Tensor, words: Tensor, keep: Tensor
    ) -> tuple[Tensor, Tensor]:
        cells = self.among_cells(cells, places=(places, places))
        words = self.among_words(words, keep)
        return (
            self.cell_layer(self.to_words(cells, keep, words, (places, 0))),
            self.word_layer(self.to_cells(words, None, cells, (0, places))),
        )


class CrossAttention(Network):
    def __init__(self, config: BaselineConfig, channels: int, vocabulary: int) -> None:
        super().__init__(config, channels, vocabulary)
        width, self.text = config.hidden_dim, FrozenText(str(config.text_encoder_type))
        self.cells, self.words = nn.Linear(channels, width), nn.Linear(self.text.width, width)
        self.places = nn.Linear(4, width)
        self.layers = nn.ModuleList(_Layer(width, config.nheads) for _ in range(config.layers))
        self.width, self.norm = 2 * width, nn.LayerNorm(2 * width)

    def forward(self, inputs: Inputs) -> Fused:
        cells, places = self.cells(inputs.cells).float(), self.places(inputs.corners)
        words = self.words(self.text(inputs.tokens.ids, inputs.tokens.keep)).float()
        for layer in self.layers:
            cells, words = layer(cells, places, words, inputs.tokens.keep)
        question = inputs.tokens.mean(words)
        return Fused(self.norm(torch.cat([cells.mean(1), question], 1)))
