"""What is read off the decoder's queries. B: batch, Q: queries, D: width."""

import torch
from torch import Tensor, nn

from mdetr.config import ANSWER_TYPES, SPLIT_QUERY_ORDER, UNIFIED_HEAD, MdetrConfig


class AnswerHeads(nn.Module):
    """One linear head an answer query."""

    def __init__(self, config: MdetrConfig) -> None:
        super().__init__()
        self.names = SPLIT_QUERY_ORDER if config.split_qa_heads else (UNIFIED_HEAD,)
        sizes = {"type": len(ANSWER_TYPES), **config.answer_sizes}
        for name in self.names:
            self.add_module(f"{name}_head", nn.Linear(config.hidden_dim, sizes[name]))

    def forward(self, states: Tensor) -> dict[str, Tensor]:
        """[B, heads, D] to logits [B, classes] by head."""
        heads = zip(self.names, self.children(), states.unbind(1), strict=True)
        return {name: head(query) for name, head, query in heads}


class BoxHead(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(width, size) for size in (width, width, 4))

    def forward(self, states: Tensor) -> Tensor:
        """[..., D] to (cx, cy, w, h) in 0..1."""
        first, second, last = self.layers
        return torch.sigmoid(last(second(first(states).relu()).relu()))
