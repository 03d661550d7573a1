"""The published model, with an informed start and distillation."""

from typing import ClassVar

from torch import Tensor

from xmdetr.language.dictionary import Dictionary
from xmdetr.language.informed_start import put_translations, similar_sources
from xmdetr.language.tokenizer import TextTokenizer
from xmdetr.recipes.paper import Paper
from xmdetr.streams.job import Job
from xmdetr.vqa.english_model import EnglishModel


class Default(Paper):
    defaults: ClassVar = Paper.defaults | {"lr": 1e-3, "schedule": "linear", "distill_share": 2.0}

    def mixtures(
        self,
        model: EnglishModel,
        tokenizer: TextTokenizer,
        shared: dict[int, int],
        dictionary: Dictionary,
        job: Job,
    ) -> tuple[Tensor, Tensor]:
        if len(shared) == tokenizer.size:
            return super().mixtures(model, tokenizer, shared, dictionary, job)
        device, dtype = job.ranks.hardware.device, job.ranks.hardware.dtype
        sources, shares = similar_sources(tokenizer, shared, job.cache_dir, device, dtype)
        put_translations(sources, shares, dictionary, tokenizer, model.tokenizer)
        return sources, shares
