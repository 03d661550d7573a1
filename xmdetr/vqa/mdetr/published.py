"""Published checkpoints in and out: MDETR's layout, and xMDETR's additions to it."""

import argparse
from dataclasses import replace
from pathlib import Path

import torch

from mdetr.errors import UserError
from mdetr.published import Checkpoint, build_model, published_args, published_key
from mdetr.weights import Weights, assign_weights, check_weights, weights_hash
from xmdetr.data.answers import AnswerList
from xmdetr.language.adapters import ADAPTER_NAME, is_adapter_key
from xmdetr.language.embedding import NewEmbedding
from xmdetr.language.lm_head import LmHead
from xmdetr.language.tokenizer import MULTILINGUAL, TextTokenizer
from xmdetr.stored.manifest import Base
from xmdetr.vqa.mdetr.model import MdetrModel

_TEXT = "transformer.text_encoder."
_TEXT_AGAIN = "transformer.text_encoder_lm.roberta."
_LM_HEAD = "transformer.text_encoder_lm.lm_head."
_WORDS = f"{_TEXT}embeddings.word_embeddings.weight"
_TIED = {f"{_LM_HEAD}decoder.weight": _WORDS, f"{_LM_HEAD}decoder.bias": f"{_LM_HEAD}bias"}
_FIRST_ADAPTER = f"{_TEXT}encoder.layer.0.output.adapters.{ADAPTER_NAME}.adapter_up.weight"


def from_published(
    checkpoint: Checkpoint, base: Base, answers: AnswerList, tokenizer: TextTokenizer | None = None
) -> MdetrModel:
    """`base` says where the checkpoint came from; its hash is filled in here."""
    weights = {k: v for k, v in checkpoint.weights.items() if not _is_second_name(k, checkpoint)}
    additions = {k: v for k, v in weights.items() if is_adapter_key(k) or k.startswith(_LM_HEAD)}
    rest = {key: value for key, value in weights.items() if key not in additions}
    mdetr = build_model(replace(checkpoint, weights=rest))
    name = mdetr.config.text_encoder_type
    if additions:
        name = checkpoint.args.get("text_tokenizer_type", MULTILINGUAL)
    model = MdetrModel(mdetr, tokenizer or TextTokenizer(name), answers)
    model.base = replace(base, hash=weights_hash(mdetr.state_dict()), is_english=not additions)
    model.seen_pictures = set(checkpoint.args.get("seen_pictures", ()))
    model.validation_pictures = set(checkpoint.args.get("validation_pictures", ()))
    if not checkpoint.args.get("pretrained_text_encoder", True):
        model.pretrained_text_encoder = None
    if tokenizer is None:  # otherwise a pack brings its own language
        if model.tokenizer.size > len(model.word_table):
            raise UserError(f"{checkpoint.path} has too few embeddings for {name}'s tokens.")
        if additions:
            _add_language(model, checkpoint, additions)
    return model


def _is_second_name(key: str, checkpoint: Checkpoint) -> bool:
    first = _TIED.get(key) or key.replace(_TEXT_AGAIN, _TEXT)
    if first == key or first not in checkpoint.weights:
        return False
    one, other = checkpoint.weights[first], checkpoint.weights[key]
    if not (one.is_set_to(other) or one.equal(other)):
        raise UserError(f"{checkpoint.path}: {key} should equal {first}. Use an unchanged file.")
    return True


def _add_language(model: MdetrModel, checkpoint: Checkpoint, additions: Weights) -> None:
    width, bottleneck = checkpoint.shape(_FIRST_ADAPTER)
    size = len(model.word_table)
    own_rows = NewEmbedding(model.word_table, torch.arange(size)[:, None], torch.ones(size, 1), 0)
    stated = checkpoint.args.get("reduction_factor", 0)
    fits = isinstance(stated, int) and stated > 0 and width // stated == bottleneck
    model.adapt(model.tokenizer, own_rows, stated if fits else width // bottleneck)
    model.lang = checkpoint.args.get("lang")
    if any(key.startswith(_LM_HEAD) for key in additions):
        model.lm_head = LmHead(model.mdetr.config.text, size)
    if found := {k: v for k, v in checkpoint.weights.items() if "contrastive_projection_" in k}:
        model.add_projections()
        additions = {**additions, **found}
    ours = {
        k: v for k, v in model.language_weights().items() if not k.startswith(model.embedding_layer)
    }
    source = str(checkpoint.path)
    check_weights({_their_key(key): value for key, value in ours.items()}, additions, source)
    loaded = {key: additions[_their_key(key)] for key in ours}
    assign_weights(model, model.state_dict() | loaded, source)


def _their_key(key: str) -> str:
    part, _, rest = key.partition(".")
    if part == "mdetr":
        return published_key(rest)
    return f"{_LM_HEAD}{rest}" if part == "lm_head" else f"contrastive_projection_{rest}"


def write_published(model: MdetrModel, path: Path) -> None:
    """Write an unplaced model with every key that the published code expects."""
    text = model.mdetr.config.text
    if model.is_adapted and model.lm_head is None:
        model.lm_head = LmHead(text, len(model.embedding.sources))
    weights = {_their_key(key): value for key, value in model.state_dict().items()}
    weights[f"{_TEXT}embeddings.position_ids"] = torch.arange(text.max_position_embeddings)[None]
    weights[f"{_TEXT}pooler.dense.weight"] = torch.zeros(text.hidden_size, text.hidden_size)
    weights[f"{_TEXT}pooler.dense.bias"] = torch.zeros(text.hidden_size)
    args = published_args(model.mdetr.config) | {
        "do_qa": True,
        "seen_pictures": sorted(model.seen_pictures),
        "validation_pictures": sorted(model.validation_pictures),
        "pretrained_text_encoder": model.pretrained_text_encoder is not None,
    }
    if model.is_adapted:
        weights = {key: value for key, value in weights.items() if "word_embeddings" not in key}
        weights[_WORDS] = model.embedding.vectors(torch.arange(len(model.embedding.sources)))
        weights |= {k.replace(_TEXT, _TEXT_AGAIN): v for k, v in weights.items() if _TEXT in k}
        weights |= {second: weights[first] for second, first in _TIED.items()}
        args |= {
            "lang": model.lang,
            "text_tokenizer_type": model.tokenizer.name,
            "reduction_factor": model.reduction_factor,
        }
    if model.projections is not None:
        width = model.mdetr.config.hidden_dim
        weights["transformer.CLS.weight"] = torch.zeros(1, width)
        for side in ("image", "text"):
            shape = (model.projections.image.out_features, width)
            weights[f"contrastive_align_projection_{side}.weight"] = torch.zeros(shape)
            weights[f"contrastive_align_projection_{side}.bias"] = torch.zeros(shape[0])
    optimizer: dict[str, object] = {"state": {}, "param_groups": []}
    torch.save({"model": weights, "optimizer": optimizer, "args": argparse.Namespace(**args)}, path)
