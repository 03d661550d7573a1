"""A BERT's masked-word head, tied to the embedding rows that train."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mdetr.weights import Weights, assign_weights
from xmdetr.language.embedding import NewEmbedding


class LmHead(nn.Module):
    def __init__(self, config: Any, vocabulary_size: int) -> None:
        super().__init__()
        self.dense = nn.Linear(config.hidden_size, config.hidden_size)
        self.layer_norm = nn.LayerNorm(config.hidden_size, config.layer_norm_eps)
        self.bias = nn.Parameter(torch.zeros(vocabulary_size))

    def forward(self, states: Tensor, embedding: NewEmbedding) -> Tensor:
        """[positions, width] to logits [positions, the embedding's rows]."""
        states = self.layer_norm(F.gelu(self.dense(states)))
        return F.linear(states, embedding.rows, self.bias[embedding.token_ids])


def starting_lm_head(config: Any, embedding: NewEmbedding, stored: Weights, source: str) -> LmHead:
    """From the English head's weights. Without any, it is a new one."""
    head = LmHead(config, len(embedding.sources))
    if weights := {name: stored[name].clone() for name in head.state_dict() if name in stored}:
        if "bias" in weights:
            weights["bias"] = (weights["bias"][embedding.sources] * embedding.shares).sum(1)
        assign_weights(head, weights, source)
    return head
