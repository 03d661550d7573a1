"""MDETR together with all that it needs to read a question and name an answer."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from mdetr.config import ANSWER_TYPES, UNIFIED_HEAD
from mdetr.models.freezing import specialise
from mdetr.models.mdetr import Mdetr
from mdetr.weights import Weights, weights_hash
from xmdetr.data.answers import AnswerList
from xmdetr.language.adapters import add_adapter, is_adapter_key
from xmdetr.language.bridge import MAP_NAME, build_bridge
from xmdetr.language.embedding import NewEmbedding
from xmdetr.language.lm_head import LmHead
from xmdetr.language.tokenizer import TextTokenizer
from xmdetr.options import ENGLISH

EMBEDDING_LAYER = "mdetr.text_encoder.embeddings."
_CONTRASTIVE_WIDTH = 64


@dataclass(frozen=True)
class Base:
    """The stored model whose frozen weights this one uses."""

    source: str  # a path or URL
    hash: str
    ema: bool = True
    is_english: bool = True  # False for a published xMDETR file


@dataclass(frozen=True)
class Bridge:
    """The multilingual encoder whose frozen lower layers this model uses."""

    source: str  # a hub name or a folder
    hash: str


class Projections(nn.Module):
    """Into the space where pictures and captions are compared."""

    def __init__(self, picture_width: int, text_width: int) -> None:
        super().__init__()
        self.image = nn.Linear(picture_width, _CONTRASTIVE_WIDTH, bias=False)
        self.text = nn.Linear(text_width, _CONTRASTIVE_WIDTH, bias=False)


class VqaModel(nn.Module):
    def __init__(self, mdetr: Mdetr, tokenizer: TextTokenizer, answers: AnswerList) -> None:
        super().__init__()
        self.mdetr, self.tokenizer, self.answers = mdetr, tokenizer, answers
        self.lang: str | None = ENGLISH
        self.base: Base | None = None
        self.pretrained_text_encoder: str | None = mdetr.config.text_encoder_type
        self.reduction_factor: int | None = None
        self.bridge: Bridge | None = None
        self.lm_head: LmHead | None = None
        self.projections: Projections | None = None
        self.seen_pictures: set[str] = set()
        self.history: list[dict[str, Any]] = []
        self.backbone_hash = weights_hash(mdetr.backbone.state_dict())
        self.eval()

    @property
    def is_adapted(self) -> bool:
        return self.reduction_factor is not None

    @property
    def embedding(self) -> NewEmbedding:
        return self.mdetr.text_encoder.embeddings.word_embeddings

    @property
    def word_table(self) -> Tensor:
        """The base model's embeddings, before `adapt`."""
        return self.mdetr.text_encoder.embeddings.word_embeddings.weight

    def adapt(self, tokenizer: TextTokenizer, embedding: NewEmbedding, reduction: int) -> None:
        """Give the text encoder a new vocabulary and new adapters."""
        add_adapter(self.mdetr.text_encoder, reduction)
        self.mdetr.text_encoder.embeddings.word_embeddings = embedding
        self.tokenizer, self.reduction_factor = tokenizer, reduction

    def adapt_by_bridge(self, tokenizer: TextTokenizer, source: str, reduction: int) -> None:
        """Give the text encoder a multilingual encoder's lower layers, and new adapters."""
        self.bridge = Bridge(source, build_bridge(self.mdetr.text_encoder, source))
        add_adapter(self.mdetr.text_encoder, reduction)
        self.tokenizer, self.reduction_factor = tokenizer, reduction

    def add_projections(self) -> None:
        config = self.mdetr.config
        self.projections = Projections(config.hidden_dim, config.text.hidden_size)

    def language_weights(self) -> Weights:
        """All that learning a language can change."""
        parts = ("lm_head.", "projections.", *([] if self.bridge else [EMBEDDING_LAYER]))
        return {
            key: value
            for key, value in self.state_dict().items()
            if key.startswith(parts) or is_adapter_key(key) or MAP_NAME in key
        }

    def place(self, device: torch.device, dtype: torch.dtype) -> None:
        """Get ready to run. What trains must be settled first."""
        specialise(self.mdetr, device, dtype)
        self.to(device)

    def answer_texts(self, logits: dict[str, Tensor]) -> list[str]:
        best = {head: values.argmax(1).tolist() for head, values in logits.items()}
        return [
            self.answers.by_head[head][best[head][row]]
            for row, head in enumerate(answering_heads(logits))
        ]


def answering_heads(logits: dict[str, Tensor]) -> list[str]:
    """For each question, the head that the model chose to answer with."""
    if UNIFIED_HEAD in logits:
        return [UNIFIED_HEAD] * len(logits[UNIFIED_HEAD])
    return [ANSWER_TYPES[index] for index in logits["type"].argmax(1).tolist()]
