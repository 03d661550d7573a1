"""Frozen picture and text encoders, pooled and joined."""

import torch
from torch import nn

from xmdetr.baselines.config import BaselineConfig
from xmdetr.baselines.frozen_text import FrozenText
from xmdetr.baselines.network import Fused, Inputs, Network


class LateFusion(Network):
    def __init__(self, config: BaselineConfig, channels: int, vocabulary: int) -> None:
        super().__init__(config, channels, vocabulary)
        self.text = FrozenText(str(config.text_encoder_type))
        self.width, self.hidden = channels + self.text.width, nn.Sequential()
        for _ in range(config.layers - 1):  # the classifier is the last
            self.hidden.extend([nn.Dropout(0), nn.Linear(self.width, config.hidden_dim), nn.ReLU()])
            self.width = config.hidden_dim

    def forward(self, inputs: Inputs) -> Fused:
        question = inputs.tokens.mean(self.text(inputs.tokens.ids, inputs.tokens.keep))
        return Fused(self.hidden(torch.cat([inputs.cells.mean(1), question], 1)))
