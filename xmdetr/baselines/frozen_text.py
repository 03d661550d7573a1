"""The frozen RoBERTa under late-fusion and cross-attention."""

import torch
from torch import Tensor, nn

from mdetr.models.standardising import Standardiser
from mdetr.models.text import build_text_encoder, run_text_encoder
from mdetr.weights import assign_weights, weights_hash
from xmdetr.language.pretrained import read_encoder, read_text_config
from xmdetr.vqa.text_states import TextStates


class FrozenText(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        config, (weights, path) = read_text_config(name), read_encoder(name)
        with torch.device("meta"):
            self.encoder = build_text_encoder(config)
        assign_weights(self.encoder, weights, str(path))
        self.encoder.requires_grad_(False)
        self.width, self.hash = config.hidden_size, weights_hash(self.encoder.state_dict())
        self.scaler = Standardiser(self.width)
        self.stored: TextStates | None = None

    def encode(self, token_ids: Tensor, keep: Tensor) -> Tensor:
        return run_text_encoder(self.encoder, token_ids, keep).float()

    def forward(self, token_ids: Tensor, keep: Tensor) -> Tensor:
        return self.scaler((self.stored or self.encode)(token_ids, keep))
