"""A new English model, and which parts of an English model train."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import safetensors.torch

from mdetr.config import MdetrConfig, TextConfig
from mdetr.errors import UserError
from mdetr.models.mdetr import Mdetr
from mdetr.published import IGNORABLE
from mdetr.weights import assign_weights
from xmdetr.data.answers import AnswerList
from xmdetr.downloads import model_file
from xmdetr.files import read_json
from xmdetr.language.tokenizer import TextTokenizer
from xmdetr.model.vqa_model import VqaModel
from xmdetr.options import ARCHITECTURE, TrainOptions


def new_english_model(options: TrainOptions, answers: AnswerList) -> VqaModel:
    tokenizer = TextTokenizer(options.text_encoder_type or MdetrConfig.text_encoder_type)
    given = {name: value for name in ARCHITECTURE if (value := getattr(options, name))}
    given["text_encoder_type"] = tokenizer.name
    text = _read_text_config(model_file(tokenizer.name, "config.json"))
    config = MdetrConfig(answers.sizes, text=text, **given)
    try:
        mdetr = Mdetr(config, pretrained_backbone=not options.fresh_encoders)
    except (OSError, RuntimeError) as error:
        raise UserError(
            f"Could not get pretrained weights for {config.backbone} ({type(error).__name__}). "
            "Choose another --backbone, check the network, or give --fresh_encoders."
        ) from None
    model = VqaModel(mdetr, tokenizer, answers)
    if options.fresh_encoders:
        model.pretrained_text_encoder = None
    else:
        path = model_file(tokenizer.name, "model.safetensors")
        weights = {
            key.removeprefix("roberta."): value
            for key, value in safetensors.torch.load_file(path).items()
            if not key.startswith("lm_head.") and not IGNORABLE.search(f".{key}")
        }
        assign_weights(mdetr.text_encoder, weights, str(path))
    return model


def choose_trainable(model: VqaModel, options: TrainOptions) -> None:
    mdetr = model.mdetr.requires_grad_(True).train()
    mdetr.backbone.requires_grad_(options.fresh_encoders or options.train_backbone)
    text_trains = options.fresh_encoders or options.train_text_encoder
    mdetr.text_encoder.requires_grad_(text_trains).train(text_trains)
    mdetr.set_dropout(options.dropout)


def _read_text_config(path: Path) -> TextConfig:
    stored = read_json(path, dict[str, Any])
    if stored.get("model_type") not in ("roberta", "xlm-roberta"):
        raise UserError(f"{path} is not a RoBERTa's. Give one as --text_encoder_type.")
    return TextConfig(**{f.name: stored[f.name] for f in fields(TextConfig) if f.name in stored})
