"""Picture patches and words in one multilingual BERT (Li et al., 2019)."""

import torch
from torch import Tensor, nn
from transformers import BertForMaskedLM

from mdetr.errors import UserError
from xmdetr.baselines.config import BaselineConfig
from xmdetr.baselines.network import Fused, Inputs, Network
from xmdetr.vqa.stock import pretrained


class VisualBert(Network):
    def __init__(self, config: BaselineConfig, channels: int, vocabulary: int) -> None:
        super().__init__(config, channels, vocabulary)
        name = str(config.text_encoder_type)
        # Dropout inside attention is no module, so --dropout could not reach it.
        whole = pretrained(
            BertForMaskedLM, name, num_hidden_layers=config.layers, attention_probs_dropout_prob=0
        )
        self.bert, self.lm_head, self.width = whole.bert, whole.cls, whole.config.hidden_size
        if config.max_tokens > (most := whole.config.max_position_embeddings):
            raise UserError(f"{name} reads at most {most} tokens. Lower --max_seq_length.")
        # Training on English would move its words away from those of the other languages.
        self.bert.embeddings.word_embeddings.requires_grad_(False)
        self.lm_head.predictions.bias.requires_grad_(False)
        self.cells, self.places = nn.Linear(channels, self.width), nn.Linear(4, self.width)
        self.cell_norm = nn.LayerNorm(self.width)

    def word_states(self, inputs: Inputs) -> Tensor:
        """[B, T, width], with the picture in view."""
        cells = self.cell_norm((self.cells(inputs.cells) + self.places(inputs.corners)).float())
        joined = torch.cat([self.bert.embeddings(inputs.tokens.ids), cells], 1)
        visible = nn.functional.pad(inputs.tokens.keep, (0, cells.shape[1]), value=True)
        states = self.bert.encoder(joined, attention_mask=visible[:, None, None])[0]
        return states[:, : inputs.tokens.keep.shape[1]]

    def forward(self, inputs: Inputs) -> Fused:
        return Fused(inputs.tokens.mean(self.word_states(inputs)))
