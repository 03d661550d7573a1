"""RoBERTa, and the layer that narrows its states to the transformer's width."""

from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor, nn
from transformers import RobertaConfig, RobertaModel

from mdetr.config import MdetrConfig
from mdetr.models.attention import attend
from mdetr.models.packing import plan_packing


class _SelfAttention(nn.Module):
    """RoBERTa's own weights, on the kernel that `attend` picks for the hardware."""

    def __init__(self, original: Any) -> None:
        super().__init__()
        self.query, self.key, self.value = original.query, original.key, original.value
        self.heads, self.dropout = original.num_attention_heads, nn.Dropout(0)

    def forward(self, states: Tensor, attention_mask: Tensor, **_unused: object) -> tuple[Tensor]:
        query, key, value = self.query(states), self.key(states), self.value(states)
        return (attend(query, key, value, attention_mask[:, 0] == 0, self.heads, self.dropout),)


def build_text_encoder(config: MdetrConfig) -> RobertaModel:
    settings = RobertaConfig(
        **asdict(config.text),
        type_vocab_size=1,
        hidden_dropout_prob=0,
        attention_probs_dropout_prob=0,
        use_cache=False,
    )
    encoder = RobertaModel(settings, add_pooling_layer=False)
    for layer in encoder.encoder.layer:
        layer.attention.self = _SelfAttention(layer.attention.self)
    # No checkpoint supplies these, so they must be real even in a model that is built empty.
    positions = torch.arange(settings.max_position_embeddings, device="cpu")[None]
    encoder.embeddings.position_ids = positions
    encoder.embeddings.token_type_ids = torch.zeros_like(positions)
    return encoder


def run_text_encoder(encoder: RobertaModel, token_ids: Tensor, keep: Tensor) -> Tensor:
    """The last states for [batch, length] tokens. `keep` is False on padding."""
    packing = plan_packing(keep) if keep.is_cpu else None  # on a GPU, planning would wait for it
    if packing is None:
        # A mask with a query axis spares `transformers` a check that waits for the GPU too.
        return encoder(token_ids, attention_mask=keep[:, None].int()).last_hidden_state
    pad = encoder.config.pad_token_id
    packed = encoder(
        packing.pack(token_ids, pad),
        attention_mask=packing.visibility().int(),
        position_ids=packing.pack(pad + keep.cumsum(1), pad),
    )
    return packing.unpack(packed.last_hidden_state)


class Resizer(nn.Module):
    def __init__(self, config: MdetrConfig) -> None:
        super().__init__()
        self.scaler: nn.Module = nn.Identity()  # see standardising.py
        self.fc = nn.Linear(config.text.hidden_size, config.hidden_dim)
        self.layer_norm = nn.LayerNorm(config.hidden_dim, eps=1e-12)
        self.dropout = nn.Dropout(0)

    def forward(self, states: Tensor) -> Tensor:
        return self.dropout(self.layer_norm(self.fc(self.scaler(states)).float()))
