"""A new or stored English MDETR, and which of its parts train."""

from mdetr.config import MdetrConfig
from mdetr.errors import UserError
from mdetr.models.mdetr import Mdetr
from mdetr.weights import assign_weights, empty_model
from xmdetr.data.answers import AnswerList
from xmdetr.language.pretrained import read_encoder, read_text_config
from xmdetr.language.tokenizer import TextTokenizer
from xmdetr.options import ARCHITECTURE, TrainOptions
from xmdetr.stored.manifest import Base
from xmdetr.vqa.mdetr.model import MdetrModel
from xmdetr.vqa.pack import Pack


def new_english_model(options: TrainOptions, answers: AnswerList) -> MdetrModel:
    tokenizer = TextTokenizer(options.text_encoder_type or MdetrConfig.text_encoder_type)
    given = {name: value for name in ARCHITECTURE if (value := getattr(options, name))}
    given["text_encoder_type"] = tokenizer.name
    text = read_text_config(tokenizer.name)
    config = MdetrConfig(answers.sizes, text=text, **given)
    try:
        mdetr = Mdetr(config, pretrained_backbone=not options.fresh_encoders)
    except (OSError, RuntimeError) as error:
        raise UserError(
            f"Could not get pretrained weights for {config.backbone} ({type(error).__name__}). "
            "Choose another --backbone, check the network, or give --fresh_encoders."
        ) from None
    model = MdetrModel(mdetr, tokenizer, answers)
    model.knows_boxes = False
    if options.fresh_encoders:
        model.pretrained_text_encoder = None
    else:
        weights, path = read_encoder(tokenizer.name)
        assign_weights(mdetr.text_encoder, weights, str(path))
    return model


def stored_english_model(pack: Pack) -> MdetrModel:
    manifest = pack.manifest
    if manifest.baseline:
        raise UserError(f"{pack.folder} is a baseline. Go on with it by `xmdetr baseline`.")
    if manifest.architecture is None:
        raise UserError(f"{pack.folder} is a language pack. Give the English model itself.")
    mdetr = empty_model(manifest.architecture)
    assign_weights(mdetr, pack.weights(), str(pack.folder))
    model = MdetrModel(mdetr, pack.tokenizer(), pack.answers())
    model.base = Base(pack.hub_name or str(pack.folder.resolve()), manifest.weights_hash)
    pack.describe(model)
    return model


def choose_trainable(model: MdetrModel, options: TrainOptions) -> None:
    mdetr = model.mdetr.requires_grad_(True).train()
    mdetr.backbone.requires_grad_(options.fresh_encoders or options.train_backbone)
    text_trains = options.fresh_encoders or options.train_text_encoder
    mdetr.text_encoder.requires_grad_(text_trains).train(text_trains)
    mdetr.set_dropout(options.dropout)
