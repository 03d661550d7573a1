"""RoBERTa, and the layer that narrows its states to the transformer's width."""

from dataclasses import asdict

import torch
from torch import Tensor, nn
from transformers import RobertaConfig, RobertaModel

from mdetr.config import MdetrConfig, TextConfig
from mdetr.models.bert import run_layers, take_over_layers
from mdetr.models.packing import lay_out


def build_text_encoder(config: TextConfig) -> RobertaModel:
    settings = RobertaConfig(
        **asdict(config),
        type_vocab_size=1,
        hidden_dropout_prob=0,
        attention_probs_dropout_prob=0,
        use_cache=False,
    )
    encoder = RobertaModel(settings, add_pooling_layer=False)
    take_over_layers(encoder)
    # No checkpoint supplies these, so they must be real even in a model that is built empty.
    positions = torch.arange(settings.max_position_embeddings, device="cpu")[None]
    encoder.embeddings.position_ids = positions
    encoder.embeddings.token_type_ids = torch.zeros_like(positions)
    return encoder


def run_text_encoder(encoder: RobertaModel, token_ids: Tensor, keep: Tensor) -> Tensor:
    """The last states for [batch, length] tokens. `keep` is False on padding."""
    rows, pad = lay_out(keep), encoder.config.pad_token_id
    positions = rows.pack(pad + keep.cumsum(1), pad)
    states = encoder.embeddings(input_ids=rows.pack(token_ids, pad), position_ids=positions)
    return rows.unpack(run_layers(encoder, states, rows.visibility()))


class Resizer(nn.Module):
    def __init__(self, config: MdetrConfig) -> None:
        super().__init__()
        self.scaler: nn.Module = nn.Identity()  # see standardising.py
        self.fc = nn.Linear(config.text.hidden_size, config.hidden_dim)
        self.layer_norm = nn.LayerNorm(config.hidden_dim, eps=1e-12)
        self.dropout = nn.Dropout(0)

    def forward(self, states: Tensor) -> Tensor:
        return self.dropout(self.layer_norm(self.fc(self.scaler(states)).float()))
