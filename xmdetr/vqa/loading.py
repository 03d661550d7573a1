"""`--load`: a published file, a URL, a pack or a saved model here or on the hub, or a run."""

import logging
from pathlib import Path
from types import ModuleType

from mdetr.errors import UserError
from mdetr.models.backbone import architecture_name
from mdetr.published import read_checkpoint, read_config
from xmdetr.data.answers import AnswerList, answer_file_name
from xmdetr.data.locations import ANNOTATIONS_HELP
from xmdetr.downloads import download, is_url
from xmdetr.language.tokenizer import TextTokenizer
from xmdetr.options import ARCHITECTURE, CommonOptions, ModelOptions, TrainingOptions
from xmdetr.stored.manifest import Base
from xmdetr.vqa.blip import model as blip
from xmdetr.vqa.english_model import EnglishModel
from xmdetr.vqa.mdetr.english import stored_english_model
from xmdetr.vqa.mdetr.model import MdetrModel
from xmdetr.vqa.mdetr.published import from_published
from xmdetr.vqa.pack import Pack
from xmdetr.vqa.sources import Saved, locate

log = logging.getLogger(__name__)

# English models that `transformers` saves, by their `model_type`.
# Each module has `load`, `FILES` and `RECIPE_CHANGES`.
SAVED_MODELS = {"blip": blip}


def load_model(source: str, options: ModelOptions) -> EnglishModel:
    """The model on the CPU in fp32, not yet placed."""
    pack = locate(source)
    if isinstance(pack, Pack) and pack.manifest.base:
        model = _load_language_pack(pack, options)
    else:
        model = _load_base(source, options, options.ema)
    if isinstance(pack, Pack) and options.answers:
        model.answer_within(AnswerList.read(options.answers), source)
    if isinstance(options, CommonOptions):
        check_restated(model, options, source)
    return model


def recipe_changes(source: str, recipe: str) -> dict[str, object]:
    """Where this model's defaults differ from the recipe's."""
    found = locate(source)
    return _kind(found).RECIPE_CHANGES.get(recipe, {}) if isinstance(found, Saved) else {}


def saved_files(saved: Saved) -> tuple[str, ...]:
    return _kind(saved).FILES


def load_mdetr(source: str, options: ModelOptions, purpose: str) -> MdetrModel:
    return require_mdetr(load_model(source, options), source, purpose)


def require_mdetr(model: EnglishModel, source: str, purpose: str) -> MdetrModel:
    if not isinstance(model, MdetrModel):
        raise UserError(f"{source} is not an MDETR, and only that can be {purpose}.")
    return model


def load_english_of(base: Base, answers: AnswerList, options: ModelOptions) -> EnglishModel | None:
    """None if the base is a published xMDETR file, and no option names its English model."""
    source, ema = base.source, base.ema
    if not base.is_english:
        if options.english_model is None or Path(options.english_model).resolve() == Path(source):
            return None
        source, ema = options.english_model, options.ema
    model = _load_base(source, options, ema, answers)
    if model.is_adapted or model.answers.sizes != answers.sizes:
        raise UserError(f"{source} is not an English model with the same answers. Give MDETR's.")
    return model


def _load_language_pack(pack: Pack, options: ModelOptions) -> EnglishModel:
    assert pack.manifest.base is not None
    source, tokenizer = options.english_model or pack.base_source(), pack.tokenizer(None)
    ema = options.ema and pack.manifest.base.ema
    model = _load_base(source, options, ema, pack.answers(), tokenizer)
    pack.apply_to(model, tokenizer)
    return model


def _load_base(
    source: str,
    options: ModelOptions,
    ema: bool,
    answers: AnswerList | None = None,
    tokenizer: TextTokenizer | None = None,
) -> EnglishModel:
    found = locate(source)
    if isinstance(found, Pack):
        return stored_english_model(found)
    if found is None:
        return _load_published(source, options, ema, answers, tokenizer)
    return _kind(found).load(found, answers or _usual_answers(source, options))


def _kind(saved: Saved) -> ModuleType:
    if saved.model_type not in SAVED_MODELS:
        raise UserError(
            f"{saved.name} is a {saved.model_type} model. Give an MDETR, a BLIP for question "
            "answering, or a pack."
        )
    return SAVED_MODELS[saved.model_type]


def _usual_answers(source: str, options: ModelOptions) -> AnswerList:
    """GQA's list applies only to the commands that read GQA."""
    usual = (options.gqa_ann_path / answer_file_name(split) for split in (True, False))
    at_hand = (file for file in usual if isinstance(options, CommonOptions) and file.is_file())
    file = options.answers or next(at_hand, None)
    if isinstance(options, CommonOptions):
        how = f"within {file}" if file else "freely. Scores on GQA need its list: give --answers"
        log.info("%s answers %s.", source, how)
    return AnswerList.read(file) if file else AnswerList.empty()


def _load_published(
    source: str,
    options: ModelOptions,
    ema: bool,
    answers: AnswerList | None,
    tokenizer: TextTokenizer | None,
) -> MdetrModel:
    path = download(source, options.cache_dir) if is_url(source) else Path(source)
    checkpoint = read_checkpoint(path, ema)
    config, file = read_config(checkpoint), None
    if answers is None:
        file = options.answers or options.gqa_ann_path / answer_file_name(config.split_qa_heads)
        if not file.is_file():
            raise UserError(
                f"{source} needs its answer list, and {file} does not exist. {ANNOTATIONS_HELP} "
                "Give its path as --answers, or as answers= in Python."
            )
        answers = AnswerList.read(file)
    if answers.sizes != config.answer_sizes:
        raise UserError(
            f"{file or 'The pack'} lists {answers.sizes} answers, but {source} has "
            f"{config.answer_sizes}. Give the model and the list that it was trained with."
        )
    base = Base(source if is_url(source) else str(path.resolve()), hash="", ema=ema)
    return from_published(checkpoint, base, answers, tokenizer)


def check_restated(model: EnglishModel, options: CommonOptions, source: str) -> None:
    """A flag that describes the architecture must describe this model's."""
    options.refuse(model.unused_options, f"on {source}")
    actual = dict.fromkeys((*ARCHITECTURE, "split_qa_heads", "unified_qa_head"))
    actual |= model.architecture()
    will_be_adapted = isinstance(options, TrainingOptions) and not model.is_adapted
    if not will_be_adapted:
        actual["text_tokenizer_type"] = model.tokenizer.name
        actual["reduction_factor"] = model.reduction_factor
    for name, value in actual.items():
        stated = getattr(options, name, None)
        if stated and _canonical(name, stated) != _canonical(name, value):
            if not value or stated is True:
                raise UserError(f"--{name} does not describe {source}. Drop the flag.")
            raise UserError(f"--{name} is {stated}, but {source} has {value}. Drop the flag.")


def _canonical(name: str, value: object) -> object:
    if name == "backbone" and value:
        return architecture_name(str(value))
    return Path(value).name if isinstance(value, str) else value  # FacebookAI/x is x
