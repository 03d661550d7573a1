"""Multi-head attention. B: batch, H: heads, Q: queries, K: keys, D: width."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_LONG_SEQUENCE = 256


class Attention(nn.Module):
    """Holds its weights as `nn.MultiheadAttention` does, which published checkpoints used."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.dropout = heads, nn.Dropout(0)
        self.in_proj_weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(3 * width, width)))
        self.in_proj_bias = nn.Parameter(torch.zeros(3 * width))
        self.out_proj = nn.Linear(width, width)

    def forward(self, query: Tensor, key: Tensor, value: Tensor, keep: Tensor | None) -> Tensor:
        """[B, Q, D], [B, K, D], [B, K, D] to [B, Q, D]. `keep` [B, K] is False on padding."""
        projections = zip(self.in_proj_weight.chunk(3), self.in_proj_bias.chunk(3), strict=True)
        query, key, value = (
            F.linear(states, weight, bias).unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for states, (weight, bias) in zip((query, key, value), projections, strict=True)
        )
        dropout = self.dropout.p if self.training else 0.0
        slow_when_fused = query.is_cpu and query.dtype == torch.bfloat16
        if slow_when_fused and key.shape[2] >= _LONG_SEQUENCE and not dropout:
            mixed = _attend_one_by_one(query, key, value, keep)
        else:
            mask = None if keep is None else keep[:, None, None]
            mixed = F.scaled_dot_product_attention(query, key, value, mask, dropout)
        return self.out_proj(mixed.transpose(1, 2).flatten(2))


def _attend_one_by_one(query: Tensor, key: Tensor, value: Tensor, keep: Tensor | None) -> Tensor:
    """Plain products, a sequence at a time so that its scores stay in the processor's cache.

    On CPUs in bf16 this is two to three times as fast as PyTorch's fused kernel.
    """
    query = query * query.shape[-1] ** -0.5
    mixed = []
    for row, (queries, keys, values) in enumerate(zip(query, key, value, strict=True)):
        if keep is not None:
            real = keep[row].nonzero()[:, 0]
            keys, values = keys.index_select(1, real), values.index_select(1, real)
        # Softmax ignores a common shift, and small scores lose less to bf16's rounding.
        keys = keys - keys.detach().mean(1, keepdim=True)
        mixed.append(torch.bmm(torch.bmm(queries, keys.mT).softmax(-1), values))
    return torch.stack(mixed)
