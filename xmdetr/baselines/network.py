"""What the baselines' networks have in common. B: questions, N: picture cells, T: tokens."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from xmdetr.baselines.config import BaselineConfig
from xmdetr.language.tokens import Tokens

_WORD_WIDTH = 300


@dataclass(frozen=True)
class Inputs:
    cells: Tensor  # [B, N, channels]: grid cells, patches or regions
    corners: Tensor  # [B, N, 4], in 0..1
    tokens: Tokens


@dataclass(frozen=True)
class Fused:
    vector: Tensor  # [B, width]
    attention: Tensor | None = None  # [B, N]


class Network(nn.Module):
    """A picture and a question in, one vector out."""

    width: int

    def __init__(self, config: BaselineConfig, channels: int, vocabulary: int) -> None:
        super().__init__()
        self.width = config.hidden_dim


class RecurrentQuestion(nn.Module):
    """The state of an LSTM or GRU after the question's last token."""

    def __init__(self, kind: type[nn.LSTM | nn.GRU], vocabulary: int, width: int) -> None:
        super().__init__()
        self.words = nn.Embedding(vocabulary, min(_WORD_WIDTH, width))
        self.dropout = nn.Dropout(0)
        self.recurrence = kind(self.words.embedding_dim, width, batch_first=True)

    def forward(self, inputs: Inputs, first_state: Tensor | None = None) -> Tensor:
        start = None if first_state is None else (first_state[None].float(),) * 2
        with torch.autocast(
            inputs.tokens.keep.device.type, enabled=False
        ):  # rounding would pile up
            states, _ = self.recurrence(self.dropout(self.words(inputs.tokens.ids)), start)
        return states[torch.arange(len(states)), inputs.tokens.keep.sum(1) - 1]


def attended(scores: Tensor, cells: Tensor) -> tuple[Tensor, Tensor]:
    """From scores [B, N, 1], the weighted mean of the cells and the weights [B, N]."""
    weights = scores.float().softmax(1)
    return (weights * cells).sum(1), weights[..., 0]
