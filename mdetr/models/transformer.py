"""The post-norm encoder and decoder. B: batch, S: picture and text tokens, Q: queries, D: width."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from mdetr.config import MdetrConfig
from mdetr.models.attention import Attention


@dataclass(frozen=True)
class Memory:
    """Picture tokens, then text tokens."""

    states: Tensor  # [B, S, D]
    positions: Tensor  # [B, S, D], zero for text
    keep: Tensor  # [B, S], False on padding


class _Layer(nn.Module):
    def __init__(self, config: MdetrConfig) -> None:
        super().__init__()
        self.self_attn = Attention(config.hidden_dim, config.nheads)
        self.norm1 = nn.LayerNorm(config.hidden_dim)
        self.linear1 = nn.Linear(config.hidden_dim, config.dim_feedforward)
        self.activation = nn.ReLU(inplace=True)
        self.linear2 = nn.Linear(config.dim_feedforward, config.hidden_dim)
        self.dropout = nn.Dropout(0)

    def attend_to_self(self, states: Tensor, positions: Tensor, keep: Tensor | None) -> Tensor:
        placed = states + positions
        return self.norm1(states + self.dropout(self.self_attn(placed, placed, states, keep)))

    def feed_forward(self, states: Tensor) -> Tensor:
        # On a matrix the product is no view, so ReLU in place costs autograd no copy.
        inner = self.activation(self.linear1(states.flatten(0, 1)))
        return states + self.dropout(self.linear2(self.dropout(inner))).view(states.shape)


class EncoderLayer(_Layer):
    def __init__(self, config: MdetrConfig) -> None:
        super().__init__(config)
        self.norm2 = nn.LayerNorm(config.hidden_dim)

    def forward(self, states: Tensor, positions: Tensor, keep: Tensor) -> Tensor:
        return self.norm2(self.feed_forward(self.attend_to_self(states, positions, keep)))


class DecoderLayer(_Layer):
    def __init__(self, config: MdetrConfig) -> None:
        super().__init__(config)
        self.cross_attn_image = Attention(config.hidden_dim, config.nheads)
        self.norm3 = nn.LayerNorm(config.hidden_dim)
        self.norm4 = nn.LayerNorm(config.hidden_dim)

    def forward(self, states: Tensor, queries: Tensor, keys: Tensor, memory: Memory) -> Tensor:
        states = self.attend_to_self(states, queries, None)
        found = self.cross_attn_image(states + queries, keys, memory.states, memory.keep)
        return self.norm4(self.feed_forward(self.norm3(states + self.dropout(found))))


class Encoder(nn.Module):
    def __init__(self, config: MdetrConfig) -> None:
        super().__init__()
        self.layers = nn.ModuleList(EncoderLayer(config) for _ in range(config.enc_layers))

    def forward(self, inputs: Memory) -> Memory:
        states = inputs.states
        for layer in self.layers:
            states = layer(states, inputs.positions, inputs.keep)
        return Memory(states, inputs.positions, inputs.keep)


class Decoder(nn.Module):
    def __init__(self, config: MdetrConfig) -> None:
        super().__init__()
        self.layers = nn.ModuleList(DecoderLayer(config) for _ in range(config.dec_layers))
        self.norm = nn.LayerNorm(config.hidden_dim)

    def forward(self, queries: Tensor, memory: Memory) -> Iterator[Tensor]:
        """Each layer's output [B, Q, D] for `queries` [Q, D], computed only when asked for."""
        queries = queries.expand(len(memory.states), -1, -1)
        keys = memory.states + memory.positions
        states = torch.zeros_like(queries)
        for layer in self.layers:
            states = layer(states, queries, keys, memory)
            yield self.norm(states)
