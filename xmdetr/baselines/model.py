"""A baseline's network, with all that it needs to read a question and name an answer."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import torch
from torch import Tensor, nn

from mdetr.config import UNIFIED_HEAD
from mdetr.models.freezing import specialise_text_encoder
from mdetr.weights import Weights, weights_hash
from xmdetr.baselines.choices import ChoiceHead
from xmdetr.baselines.config import BaselineConfig
from xmdetr.baselines.cross_attention import CrossAttention
from xmdetr.baselines.frozen_text import FrozenText
from xmdetr.baselines.late_fusion import LateFusion
from xmdetr.baselines.lstm import Lstm
from xmdetr.baselines.network import Inputs, Network
from xmdetr.baselines.stacked_attention import StackedAttention
from xmdetr.baselines.top_down import TopDown
from xmdetr.baselines.transformer import Transformer
from xmdetr.baselines.vision import Vision
from xmdetr.baselines.visualbert import VisualBert
from xmdetr.constants import ARCHITECTURE, BaselineName
from xmdetr.data.answers import AnswerList
from xmdetr.data.regions import RegionFeatures
from xmdetr.language.tokenizer import TextTokenizer
from xmdetr.language.tokens import Tokens
from xmdetr.vqa.answering_model import (
    AnsweringModel,
    Choices,
    Preprocessing,
    Queries,
    Ranking,
    Response,
    ranking,
)

_NEVER = -1e4
_NETWORKS: dict[BaselineName, type[Network]] = {
    "visualbert": VisualBert,
    "late-fusion": LateFusion,
    "cross-attention": CrossAttention,
    "transformer": Transformer,
    "lstm": Lstm,
    "stacked-attention": StackedAttention,
    "top-down": TopDown,
}


class Baseline(AnsweringModel):
    unused_options = (*ARCHITECTURE, "text_tokenizer_type", "answers", "english_model")

    def __init__(
        self,
        config: BaselineConfig,
        tokenizer: TextTokenizer,
        answers: AnswerList,
        regions: RegionFeatures | None,
    ) -> None:
        super().__init__(tokenizer, answers)
        tokenizer.backend.enable_truncation(config.max_tokens)
        self.vision, self._regions = Vision(config), regions
        self.network = _NETWORKS[config.name](config, self.vision.channels, tokenizer.size)
        self.classes = answers.by_head[UNIFIED_HEAD][:-1]  # it never says "unknown"
        self.dropout = nn.Dropout(0)
        self.classifier = nn.Linear(self.network.width, len(self.classes))
        if config.multi_label:  # or the first steps would only learn that most answers are wrong
            nn.init.constant_(self.classifier.bias, -math.log(len(self.classes)))
        self.choice_head = (
            ChoiceHead(tokenizer, self.network.width) if config.multiple_choice else None
        )
        self.preprocessing = Preprocessing(
            config.backbone or "", config.picture_size, is_square=True
        )
        self.longest_text = config.max_tokens
        self.backbone_hash = weights_hash(self.vision.backbone.state_dict())
        frozen = {n: p for n, p in self.network.named_parameters() if not p.requires_grad}
        frozen_hash = self.backbone_hash + weights_hash(frozen)
        self.config = msgspec.structs.replace(config, frozen_hash=frozen_hash)
        self.eval()

    @property
    def picture_stage(self) -> Vision:
        return self.vision

    @property
    def frozen_text(self) -> FrozenText | None:
        return getattr(self.network, "text", None)

    @property
    def reads_stored_features(self) -> bool:
        return self._regions is not None

    def stored_features(self, picture: Path) -> Tensor:
        assert self._regions is not None
        return torch.from_numpy(self._regions[picture])

    def start_training(self, dropout: float) -> None:
        self.train().vision.eval()
        for module in self.modules():
            if isinstance(module, nn.Dropout):
                module.p = dropout
        if self.frozen_text:
            self.frozen_text.eval()

    def place(self, device: torch.device, dtype: torch.dtype) -> None:
        self.vision.place(device)
        if self.frozen_text:
            specialise_text_encoder(self.frozen_text.encoder, device, dtype)
        self.to(device)

    def inputs(self, pictures: Sequence[Tensor], tokens: Tokens) -> Inputs:
        cells, corners = torch.stack(list(pictures)).split([self.vision.channels, 4], 2)
        return Inputs(self.vision.scaler(cells), corners, tokens)

    def logits(self, fused: Tensor, choices: Choices) -> tuple[Tensor, dict[int, Tensor]]:
        """[questions, classes], and by row those of the questions that have choices."""
        offered = {row: own for row, own in enumerate(choices) if own}
        with torch.autocast(fused.device.type, enabled=False):  # bf16 logits would often tie
            fused = self.dropout(fused.float())
            listed = self.classifier(fused)
            if not (offered and self.choice_head):
                return listed, {}
            scores = self.choice_head(fused[list(offered)], list(offered.values()))
        return listed, {row: s[: len(offered[row])] for row, s in zip(offered, scores, strict=True)}

    def respond(self, asked: Queries) -> Response:
        inputs = self.inputs(asked.pictures, asked.tokens)
        fused = self.network(inputs)
        listed, chosen = self.logits(fused.vector, asked.choices)
        listed = listed.cpu()
        rankings = [
            self._ranking(listed[row], offered, chosen.get(row), asked.top)
            for row, offered in enumerate(asked.choices)
        ]
        looks = fused.attention
        attention = None if looks is None else torch.cat([inputs.corners, looks[..., None]], 2)
        return Response(rankings, {UNIFIED_HEAD: listed}, attention=attention)

    def pack_weights(self, trained: Weights) -> Weights:
        scalers = {name: value for name, value in self.named_buffers() if ".scaler." in name}
        return scalers | trained

    def pack_fields(self) -> dict[str, Any]:
        return {"baseline": msgspec.to_builtins(self.config), "pretrained_text_encoder": None}

    def _ranking(
        self, listed: Tensor, offered: Sequence[str] | None, chosen: Tensor | None, top: int
    ) -> Ranking:
        if offered and chosen is None:  # it trained without choices, so it knows only its list
            unlisted = nn.functional.pad(listed, (0, 1), value=_NEVER)
            chosen = unlisted[[self.answers.class_of(UNIFIED_HEAD, one) for one in offered]]
        if offered and chosen is not None:
            return ranking(offered, chosen, top)
        found = ranking(self.classes, listed, top)
        if not self.config.multi_label:
            return found
        chances = listed.topk(len(found)).values.sigmoid().tolist()
        return [(text, chance) for (text, _), chance in zip(found, chances, strict=True)]
