"""Getting a model ready to learn a language."""

from collections.abc import Iterable

import torch

from xmdetr.language.adapters import DEFAULT_REDUCTION
from xmdetr.language.dictionary import Dictionary
from xmdetr.language.embedding import NewEmbedding, copy_rows
from xmdetr.language.informed_start import put_translations, similar_sources
from xmdetr.language.lm_head import starting_lm_head
from xmdetr.language.tokenizer import MULTILINGUAL, TextTokenizer
from xmdetr.language.vocabulary import shared_tokens
from xmdetr.options import ENGLISH, Recipe, TrainingOptions
from xmdetr.vqa.english_model import EnglishModel


def start_language(
    model: EnglishModel,
    options: TrainingOptions,
    device: torch.device,
    dtype: torch.dtype,
    recipe: Recipe = "default",
    dictionary: Dictionary | None = None,
) -> None:
    """Give an English model its new vocabulary and adapters. An adapted one keeps its own."""
    if model.lang != options.lang:
        model.lang, model.translations = options.lang, {}
    if model.is_adapted:
        return
    tokenizer, reduction = model.tokenizer, options.reduction_factor or DEFAULT_REDUCTION
    if options.text_tokenizer_type or options.lang != ENGLISH:
        tokenizer = TextTokenizer(options.text_tokenizer_type or MULTILINGUAL)
    if recipe == "bridge":
        model.adapt_by_bridge(tokenizer, tokenizer.name, reduction)
        return
    shared = shared_tokens(tokenizer, model.tokenizer)
    sources, shares = torch.zeros(tokenizer.size, 1).long(), torch.zeros(tokenizer.size, 1)
    if recipe == "default" and len(shared) < tokenizer.size:
        sources, shares = similar_sources(tokenizer, shared, options.cache_dir, device, dtype)
        put_translations(sources, shares, dictionary or {}, tokenizer, model.tokenizer)
    copy_rows(sources, shares, shared)
    model.adapt(tokenizer, NewEmbedding(model.word_table, sources, shares, options.seed), reduction)


def choose_trainable(
    model: EnglishModel, tokens: Iterable[int], lm_head: bool = False, projections: bool = False
) -> None:
    """Freeze all but the model's `language_weights`, with rows for these tokens."""
    if model.bridge is None:
        model.embedding.give_rows_to(tokens)
    if lm_head and model.lm_head is None:
        config = model.text_encoder.config
        model.lm_head = starting_lm_head(config, model.embedding, *model.pretrained_lm_head())
    if projections and model.projections is None:
        model.add_projections()
    language = model.language_weights()
    for name, parameter in model.named_parameters():
        parameter.requires_grad_(name in language)
    for part, trains in ((model.lm_head, lm_head), (model.projections, projections)):
        if part is not None:
            part.requires_grad_(trains)
