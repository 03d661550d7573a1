"""Getting a model ready to learn a language."""

from collections.abc import Iterable

from xmdetr.language.adapters import DEFAULT_REDUCTION
from xmdetr.language.embedding import copied_from
from xmdetr.language.lm_head import starting_lm_head
from xmdetr.language.tokenizer import MULTILINGUAL, TextTokenizer
from xmdetr.language.vocabulary import shared_tokens
from xmdetr.model.vqa_model import VqaModel
from xmdetr.options import ENGLISH, TrainingOptions


def start_language(model: VqaModel, options: TrainingOptions) -> None:
    """Give an English model its new vocabulary and adapters. An adapted one keeps its own."""
    model.lang = options.lang
    if model.is_adapted:
        return
    tokenizer = model.tokenizer
    if options.text_tokenizer_type or options.lang != ENGLISH:
        tokenizer = TextTokenizer(options.text_tokenizer_type or MULTILINGUAL)
    shared = shared_tokens(tokenizer, model.tokenizer)
    embedding = copied_from(model.word_table, tokenizer.size, shared, options.seed)
    model.adapt(tokenizer, embedding, options.reduction_factor or DEFAULT_REDUCTION)


def choose_trainable(
    model: VqaModel, tokens: Iterable[int], lm_head: bool = False, projections: bool = False
) -> None:
    """Freeze all but the adapters, the embedding layer with these tokens, and the named parts."""
    model.embedding.give_rows_to(tokens)
    if lm_head and model.lm_head is None:
        text = model.mdetr.config.text
        model.lm_head = starting_lm_head(model.pretrained_text_encoder, text, model.embedding)
    if projections and model.projections is None:
        model.add_projections()
    language = model.language_weights()
    for name, parameter in model.named_parameters():
        parameter.requires_grad_(name in language)
    for part, trains in ((model.lm_head, lm_head), (model.projections, projections)):
        if part is not None:
            part.requires_grad_(trains)
