"""A new English model, and which parts of an English model train."""

from mdetr.config import MdetrConfig
from mdetr.errors import UserError
from mdetr.models.mdetr import Mdetr
from mdetr.weights import assign_weights
from xmdetr.data.answers import AnswerList
from xmdetr.language.pretrained import read_encoder, read_text_config
from xmdetr.language.tokenizer import TextTokenizer
from xmdetr.options import ARCHITECTURE, TrainOptions
from xmdetr.vqa.vqa_model import VqaModel


def new_english_model(options: TrainOptions, answers: AnswerList) -> VqaModel:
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
    model = VqaModel(mdetr, tokenizer, answers)
    model.knows_boxes = False
    if options.fresh_encoders:
        model.pretrained_text_encoder = None
    else:
        weights, path = read_encoder(tokenizer.name)
        assign_weights(mdetr.text_encoder, weights, str(path))
    return model


def choose_trainable(model: VqaModel, options: TrainOptions) -> None:
    mdetr = model.mdetr.requires_grad_(True).train()
    mdetr.backbone.requires_grad_(options.fresh_encoders or options.train_backbone)
    text_trains = options.fresh_encoders or options.train_text_encoder
    mdetr.text_encoder.requires_grad_(text_trains).train(text_trains)
    mdetr.set_dropout(options.dropout)
