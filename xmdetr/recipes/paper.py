"""The published method (Wang et al., 2023). Every other recipe says how it differs from this."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import torch
from torch import Tensor, nn

from xmdetr.engine.optimizer import ADAMW, Rule
from xmdetr.language.adapters import is_adapter_key
from xmdetr.language.dictionary import Dictionary
from xmdetr.language.embedding import NewEmbedding, copy_rows
from xmdetr.language.tokenizer import TextTokenizer
from xmdetr.language.vocabulary import shared_tokens
from xmdetr.streams.builder import Builder
from xmdetr.streams.job import Job
from xmdetr.vqa.english_model import EnglishModel

# The momentum is short, as suits small batches. Scaled like this, steps are as long as AdamW's.
_MUON = partial(torch.optim.Muon, momentum=0.8, adjust_lr_fn="match_rms_adamw")


@dataclass(frozen=True)
class NewLanguage:
    tokenizer: TextTokenizer
    reduction: int  # of its adapters
    dictionary: Dictionary


@dataclass(frozen=True, kw_only=True)
class Paper:
    """Its fields are options, which a command gives if it has them."""

    adapter_optimizer: str = "adamw"

    # For the options that are left open, in `train` and in `finetune`.
    defaults: ClassVar[dict[str, object]] = {
        **{"lr": 1e-4, "schedule": "constant", "warmup_steps": 0, "adapter_optimizer": "adamw"},
        **{"max_steps": 100_000, "gradient_accumulation": 2, "eval_every": 2000},
        **{"qa_share": 1.0, "mlm_share": 1.0, "distill_share": 0.0},
        **{"answer_kl_coef": 0.5, "reorder_rate": 0.7},
    }
    few_shot: ClassVar[dict[str, object]] = {"lr": 2e-4, "schedule": "constant", "epochs": 10}
    extra_streams: ClassVar[dict[str, float]] = {}  # the shares of those that have no option
    unused_options: ClassVar[tuple[str, ...]] = ("bridge_questions",)

    def continues(self, model: EnglishModel) -> bool:
        """Whether it can go on with this adapted model."""
        return model.bridge is None

    def adapt(self, model: EnglishModel, new: NewLanguage, job: Job) -> None:
        """Give an English model its new vocabulary and adapters."""
        shared = shared_tokens(new.tokenizer, model.tokenizer)
        sources, shares = self.mixtures(model, new, shared, job)
        copy_rows(sources, shares, shared)
        embedding = NewEmbedding(model.word_table, sources, shares, job.seed)
        model.adapt(new.tokenizer, embedding, new.reduction)

    def mixtures(
        self, model: EnglishModel, new: NewLanguage, shared: dict[int, int], job: Job
    ) -> tuple[Tensor, Tensor]:
        """The English rows that each token starts from, and their shares. With none, noise."""
        return torch.zeros(new.tokenizer.size, 1).long(), torch.zeros(new.tokenizer.size, 1)

    def start(self, model: EnglishModel, builders: Sequence[Builder], job: Job) -> None:
        """Called before the first step of a model that `adapt` changed, with its streams built."""

    def rule(self, name: str, weight: nn.Parameter, lr: float) -> Rule:
        is_matrix = is_adapter_key(name) and weight.ndim == 2
        return _MUON if is_matrix and self.adapter_optimizer == "muon" else ADAMW, lr
