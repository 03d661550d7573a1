"""MDETR together with all that it needs to read a question and name an answer."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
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
from xmdetr.vqa.answering_model import AnsweringModel, Choices, Ranking, Response, Sight, ranking

EMBEDDING_LAYER = "mdetr.text_encoder.embeddings."
_CONTRASTIVE_WIDTH = 64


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


class VqaModel(AnsweringModel):
    def __init__(self, mdetr: Mdetr, tokenizer: TextTokenizer, answers: AnswerList) -> None:
        super().__init__(tokenizer, answers)
        self.mdetr = mdetr
        self.sight = Sight(mdetr.config.backbone, mdetr.config.picture_size)
        self.longest_text = mdetr.config.text.max_position_embeddings - 2
        self.pretrained_text_encoder: str | None = mdetr.config.text_encoder_type
        self.knows_boxes = True  # one that never saw any would be sure of random ones
        self.reduction_factor: int | None = None
        self.bridge: Bridge | None = None
        self.lm_head: LmHead | None = None
        self.projections: Projections | None = None
        self.backbone_hash = weights_hash(mdetr.backbone.state_dict())
        self.eval()

    @property
    def is_adapted(self) -> bool:
        return self.reduction_factor is not None

    @property
    def picture_stage(self) -> Mdetr:
        return self.mdetr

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
        specialise(self.mdetr, device, dtype)
        self.to(device)

    def respond(
        self,
        pictures: Sequence[Tensor],
        token_ids: Tensor,
        keep: Tensor,
        choices: Choices,
        with_boxes: bool = False,
        top: int = 1,
    ) -> Response:
        """MDETR chooses from its own list, whatever `choices` are offered."""
        text = self.mdetr.encode_text(token_ids, keep)
        found = self.mdetr(
            pictures, text, keep, "last" if with_boxes and self.knows_boxes else "none"
        )
        logits = {head: values.cpu() for head, values in found.answer_logits.items()}
        return Response(self.rankings(logits, top), logits, found.grounding)

    def rankings(self, logits: dict[str, Tensor], top: int = 1) -> list[Ranking]:
        """The type head picks the head that answers."""
        listed = self.answers.by_head
        if UNIFIED_HEAD in logits:
            return [ranking(listed[UNIFIED_HEAD], row, top) for row in logits[UNIFIED_HEAD]]
        types = (ranking(ANSWER_TYPES, row, 1)[0] for row in logits["type"])
        return [
            ranking(listed[head], logits[head][row], top, chance)
            for row, (head, chance) in enumerate(types)
        ]

    def pack_weights(self, trained: Weights) -> Weights:
        return self.language_weights() | trained

    def pack_fields(self, folder: Path) -> dict[str, Any]:
        fields: dict[str, Any] = {"pretrained_text_encoder": self.pretrained_text_encoder}
        fields["knows_boxes"] = self.knows_boxes
        if not self.is_adapted:
            return fields | {"architecture": self.mdetr.config}
        assert self.base is not None
        if Path(self.base.source).is_absolute():
            fields["base_relative_to_pack"] = os.path.relpath(self.base.source, folder.resolve())
        language = {"reduction_factor": self.reduction_factor, "bridge": self.bridge}
        return fields | language | {"base": self.base}
