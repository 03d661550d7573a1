"""An encoder over patches or regions, and a decoder that reads them with the question."""

from torch import nn

from xmdetr.baselines.blocks import AttentionBlock, FeedForward
from xmdetr.baselines.config import BaselineConfig
from xmdetr.baselines.network import Fused, Inputs, Network, attended


class Transformer(Network):
    def __init__(self, config: BaselineConfig, channels: int, vocabulary: int) -> None:
        super().__init__(config, channels, vocabulary)
        width, heads, depth = self.width, config.nheads, range(config.layers)
        self.cells, self.places = nn.Linear(channels, width), nn.Linear(4, width)
        self.words = nn.Embedding(vocabulary, width)
        self.positions = nn.Embedding(config.max_tokens, width)
        nn.init.normal_(self.positions.weight, std=0.3)
        self.encoder = nn.Sequential(
            *(block for _ in depth for block in (AttentionBlock(width, heads), FeedForward(width)))
        )
        self.among_words = nn.ModuleList(AttentionBlock(width, heads) for _ in depth)
        self.to_cells = nn.ModuleList(AttentionBlock(width, heads) for _ in depth)
        self.word_layers = nn.ModuleList(FeedForward(width) for _ in depth)
        self.question_norm, self.cell_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query = nn.Linear(width, width)

    def forward(self, inputs: Inputs) -> Fused:
        ids, keep = inputs.tokens.ids, inputs.tokens.keep
        cells = self.encoder((self.cells(inputs.cells) + self.places(inputs.corners)).float())
        words = self.words(ids) + self.positions.weight[: ids.shape[1]]
        for own, across, layer in zip(
            self.among_words, self.to_cells, self.word_layers, strict=True
        ):
            words = layer(across(own(words, keep), None, cells))
        # A last look with one head, whose weights are the map that `predict --draw` shows.
        question, cells = self.question_norm(inputs.tokens.mean(words)), self.cell_norm(cells)
        seen, weights = attended(cells @ self.query(question)[..., None] * self.width**-0.5, cells)
        return Fused(question + seen, weights)
