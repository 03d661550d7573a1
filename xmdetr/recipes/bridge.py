"""XLM-R's frozen lower layers, joined to the English model by a linear map."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from mdetr.errors import require
from xmdetr.engine.optimizer import Rule
from xmdetr.language import bridge
from xmdetr.recipes.paper import NewLanguage, Paper
from xmdetr.streams.builder import Builder
from xmdetr.streams.distill import Distillation
from xmdetr.streams.distill.batches import Side
from xmdetr.streams.job import Job
from xmdetr.vqa.english_model import EnglishModel

_MAP_RATE_SHARE = 0.05  # the map starts close to right


@dataclass(frozen=True, kw_only=True)
class Bridge(Paper):
    bridge_questions: int = 0
    mlm_share: float = 0
    distill_share: float = 1

    defaults: ClassVar = Paper.defaults | {
        **{"lr": 2.5e-3, "schedule": "linear", "warmup_steps": 5, "adapter_optimizer": "muon"},
        **{"max_steps": 700, "gradient_accumulation": 1, "reduction_factor": 8},
        **{"qa_share": 0.0, "mlm_share": 0.0, "distill_share": 2.0, "reorder_rate": 0.5},
    }
    few_shot: ClassVar = {"lr": 3e-5, "schedule": "linear", "epochs": 3}
    unused_options: ClassVar = ("full_vocabulary",)

    def __post_init__(self) -> None:
        require(not self.mlm_share, "A bridge has no embeddings to train. Drop --mlm_share.")
        require(self.distill_share, "A bridge starts from distillation. Give that a share.")

    def continues(self, model: EnglishModel) -> bool:
        return model.bridge is not None

    def adapt(self, model: EnglishModel, new: NewLanguage, job: Job) -> None:
        model.adapt_by_bridge(new.tokenizer, new.tokenizer.name, new.reduction)

    def start(self, model: EnglishModel, builders: Sequence[Builder], job: Job) -> None:
        """Fit the map to the two models' states there, aligned word by word."""
        (distillation,) = (one for one in builders if isinstance(one, Distillation))
        questions, teacher = distillation.english.questions, distillation.english.teacher(model)
        if not (self.bridge_questions and teacher):
            return
        indices = np.random.default_rng(0).permutation(questions.indices)[: self.bridge_questions]
        linear = model.bridge_map
        size = linear.in_features + 1
        total = torch.zeros(size, size + linear.out_features, dtype=torch.double)
        for batch in distillation.fully_switched([questions.table[index] for index in indices]):
            real = batch.english.words.any(2)
            aligned = _states(model, batch.switched)[real], _states(teacher, batch.english)[real]
            total += bridge.moments(*aligned).cpu()
        bridge.fit_map(linear, job.ranks.sum_(total))

    def rule(self, name: str, weight: nn.Parameter, lr: float) -> Rule:
        return super().rule(name, weight, lr * _MAP_RATE_SHARE if bridge.MAP_NAME in name else lr)


def _states(model: EnglishModel, side: Side) -> Tensor:
    return side.by_word(model.states_at_bridge(side.tokens.ids, side.tokens.keep))
