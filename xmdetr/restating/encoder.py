"""The frozen lower layers of a multilingual encoder, where a word is nearest its translations."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mdetr.models.text import build_text_encoder, run_text_encoder
from mdetr.weights import assign_weights, weights_hash
from xmdetr.data.sampling import in_batches
from xmdetr.language.pretrained import read_encoder, read_text_config
from xmdetr.language.tokenizer import TextTokenizer
from xmdetr.language.tokens import Tokens, pad_tokens

_DEPTH_SHARE = 0.6  # 7 of 12 layers
_POSITIONS, _TYPES = (f"embeddings.{name}_embeddings.weight" for name in ("position", "token_type"))


class Encoder(nn.Module):
    def __init__(self, source: str) -> None:
        """`source` is a hub name or a folder: an XLM-R, or a BERT with its tokenizer."""
        super().__init__()
        self.tokenizer = TextTokenizer(source)
        whole, (stored, path) = read_text_config(source, or_bert=True), read_encoder(source)
        depth = max(1, round(whole.num_hidden_layers * _DEPTH_SHARE))
        lower = ("embeddings.", *(f"encoder.layer.{number}." for number in range(depth)))
        weights = {key: value for key, value in stored.items() if key.startswith(lower)}
        self.hash = weights_hash(weights)
        # RoBERTa is a BERT that counts its positions from after the padding's id.
        lacking = whole.max_position_embeddings - len(weights[_POSITIONS])
        weights[_POSITIONS] = F.pad(weights[_POSITIONS], (0, 0, lacking, 0))
        weights[_TYPES] = weights[_TYPES][:1]
        with torch.device("meta"):
            self.layers = build_text_encoder(replace(whole, num_hidden_layers=depth))
        assign_weights(self.layers, weights, str(path))
        self.requires_grad_(False).eval()

    @torch.no_grad()
    def forward(self, tokens: Tokens) -> Tensor:
        return run_text_encoder(self.layers, tokens.ids, tokens.keep).float()

    def meanings(self, words: Sequence[str]) -> Tensor:
        """[words, width], less their mean, and of unit length."""
        found = []
        for batch in in_batches(words, 256):
            tokens = pad_tokens([self.tokenizer.encode(word).ids for word in batch])
            inner = tokens.keep & F.pad(tokens.keep[:, 2:], (1, 1))  # without <s> and </s>
            found.append((self(tokens) * inner[..., None]).sum(1) / inner.sum(1, True).clamp(min=1))
        states = torch.cat(found)
        return F.normalize(states - states.mean(0), dim=1)
