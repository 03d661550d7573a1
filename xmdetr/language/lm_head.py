"""RoBERTa's masked-word head, tied to the embedding rows that train."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mdetr.config import TextConfig
from mdetr.weights import assign_weights
from xmdetr.language.embedding import NewEmbedding
from xmdetr.language.pretrained import read_lm_head


class LmHead(nn.Module):
    def __init__(self, config: TextConfig, vocabulary_size: int) -> None:
        super().__init__()
        self.dense = nn.Linear(config.hidden_size, config.hidden_size)
        self.layer_norm = nn.LayerNorm(config.hidden_size, config.layer_norm_eps)
        self.bias = nn.Parameter(torch.zeros(vocabulary_size))

    def forward(self, states: Tensor, embedding: NewEmbedding) -> Tensor:
        """[positions, width] to logits [positions, the embedding's rows]."""
        states = self.layer_norm(F.gelu(self.dense(states)))
        return F.linear(states, embedding.rows, self.bias[embedding.token_ids])


def starting_lm_head(pretrained: str | None, config: TextConfig, embedding: NewEmbedding) -> LmHead:
    """MDETR's checkpoints have no head, so take that of the RoBERTa which they started from."""
    head = LmHead(config, len(embedding.sources))
    if pretrained is None:  # the encoder was never a language model
        return head
    stored, path = read_lm_head(pretrained)
    weights = {name: stored[name].clone() for name in head.state_dict() if name in stored}
    if weights:  # an encoder saved without its head gets a new one
        if "bias" in weights:
            weights["bias"] = (weights["bias"][embedding.sources] * embedding.shares).sum(1)
        assign_weights(head, weights, str(path))
    return head
