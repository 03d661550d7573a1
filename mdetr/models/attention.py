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
        weights, biases = self.in_proj_weight.chunk(3), self.in_proj_bias.chunk(3)
        query, key, value = map(F.linear, (query, key, value), weights, biases)
        visible = None if keep is None else keep[:, None]
        return self.out_proj(attend(query, key, value, visible, self.heads, self.dropout))


def attend(
    query: Tensor, key: Tensor, value: Tensor, visible: Tensor | None, heads: int, drop: nn.Dropout
) -> Tensor:
    """On projected states. `visible` is [B, Q, K], or [B, 1, K] if all queries see the same.

    On CPUs in bf16, plain products beat PyTorch's fused kernel: by a third on long sequences, and
    threefold on the way back.
    """
    query, key, value = (s.unflatten(-1, (heads, -1)).transpose(1, 2) for s in (query, key, value))
    slow_when_fused = query.is_cpu and query.dtype == torch.bfloat16
    if slow_when_fused and min(query.shape[2], key.shape[2]) >= _LONG_SEQUENCE:
        masks = [None] * len(query) if visible is None else list(visible)
        rows = zip(query, key, value, masks, strict=True)
        mixed = torch.stack([_attend_in_parts(*row, drop) for row in rows])
    else:
        mask = None if visible is None else visible[:, None]
        if slow_when_fused and key.requires_grad:
            mixed = _plain_products(query, key, value, mask, drop)
        else:
            mixed = F.scaled_dot_product_attention(query, key, value, mask, drop.p * drop.training)
    return mixed.transpose(1, 2).flatten(2)


def _attend_in_parts(
    query: Tensor, key: Tensor, value: Tensor, visible: Tensor | None, drop: nn.Dropout
) -> Tensor:
    """One sequence, a head for each thread at a time, so that the scores stay in its cache."""
    if visible is not None and len(visible) == 1:  # leaving padding out is cheaper than a mask
        real = visible[0].nonzero()[:, 0]
        key, value, visible = key.index_select(1, real), value.index_select(1, real), None
    parts = (states.split(torch.get_num_threads()) for states in (query, key, value))
    return torch.cat([_plain_products(*part, visible, drop) for part in zip(*parts, strict=True)])


def _plain_products(
    query: Tensor, key: Tensor, value: Tensor, visible: Tensor | None, drop: nn.Dropout
) -> Tensor:
    # Softmax ignores a common shift, and small scores lose less to bf16's rounding.
    key = key - key.detach().mean(-2, keepdim=True)
    scores = (query * query.shape[-1] ** -0.5) @ key.mT
    if visible is not None:
        scores = scores + torch.where(visible, 0, -torch.inf).to(scores.dtype)
    return drop(scores.softmax(-1)) @ value
