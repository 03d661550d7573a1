"""RoBERTa, and the layer that narrows its states to the transformer's width."""

from dataclasses import asdict

import torch
from torch import Tensor, nn
from transformers import RobertaConfig, RobertaModel

from mdetr.config import MdetrConfig


def build_text_encoder(config: MdetrConfig) -> RobertaModel:
    settings = RobertaConfig(
        **asdict(config.text),
        type_vocab_size=1,
        hidden_dropout_prob=0,
        attention_probs_dropout_prob=0,
        use_cache=False,
        attn_implementation="sdpa",
    )
    encoder = RobertaModel(settings, add_pooling_layer=False)
    # No checkpoint supplies these, so they must be real even in a model that is built empty.
    positions = torch.arange(settings.max_position_embeddings, device="cpu")[None]
    encoder.embeddings.position_ids = positions
    encoder.embeddings.token_type_ids = torch.zeros_like(positions)
    return encoder


class Resizer(nn.Module):
    def __init__(self, config: MdetrConfig) -> None:
        super().__init__()
        self.fc = nn.Linear(config.text.hidden_size, config.hidden_dim)
        self.layer_norm = nn.LayerNorm(config.hidden_dim, eps=1e-12)
        self.dropout = nn.Dropout(0)

    def forward(self, states: Tensor) -> Tensor:
        return self.dropout(self.layer_norm(self.fc(states).float()))
