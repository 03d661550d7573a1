"""`--load`: a published file, a URL, a pack here or on the hub, or a run folder."""

from functools import cache
from pathlib import Path

from huggingface_hub import snapshot_download

from mdetr.errors import UserError
from mdetr.models.backbone import architecture_name
from mdetr.published import read_checkpoint, read_config
from xmdetr.data.answers import AnswerList, answer_file_name
from xmdetr.data.locations import ANNOTATIONS_HELP
from xmdetr.downloads import HUB_PREFIX, download, is_remote, is_url
from xmdetr.language.tokenizer import TextTokenizer
from xmdetr.options import ARCHITECTURE, CommonOptions, ModelOptions, TrainingOptions
from xmdetr.vqa.answering_model import Base
from xmdetr.vqa.pack import FILES, MANIFEST, Pack
from xmdetr.vqa.published import from_published
from xmdetr.vqa.vqa_model import VqaModel


def load_model(source: str, options: ModelOptions) -> VqaModel:
    """The model on the CPU in fp32, not yet placed."""
    pack = find_pack(source)
    if pack is None:
        model = _load_published(source, options, options.ema)
    else:
        if options.answers and AnswerList.read(options.answers).by_head != pack.answers().by_head:
            raise UserError(f"{source} has its own answer list, which differs. Drop --answers.")
        model = _load_language_pack(pack, options) if pack.manifest.base else pack.english_model()
    if isinstance(options, CommonOptions):
        check_restated(model, options, source)
    return model


def load_english_of(base: Base, answers: AnswerList, options: ModelOptions) -> VqaModel | None:
    """None if the base is a published xMDETR file, and no option names its English model."""
    source, ema = base.source, base.ema
    if not base.is_english:
        if options.english_model is None or Path(options.english_model).resolve() == Path(source):
            return None
        source, ema = options.english_model, options.ema
    pack = find_pack(source)
    model = pack.english_model() if pack else _load_published(source, options, ema, answers)
    if model.is_adapted or model.mdetr.config.answer_sizes != answers.sizes:
        raise UserError(f"{source} is not an English model with the same answers. Give MDETR's.")
    return model


def find_pack(source: str) -> Pack | None:
    path = Path(source)
    if is_url(source) or path.is_file():
        return None
    if is_remote(source):
        return _hub_pack(source.removeprefix(HUB_PREFIX))
    for folder in (path, path / "pack"):
        if (folder / MANIFEST).is_file():
            return Pack(folder)
    if (path / "config.json").exists():
        raise UserError(f"{source} has no pack yet. Finish that run by repeating its command.")
    problem = "is not a pack or a run folder" if path.exists() else "does not exist"
    raise UserError(f"{source} {problem}. Give a checkpoint file, URL, pack or run folder.")


@cache
def _hub_pack(name: str) -> Pack:
    repository, _, revision = name.partition("@")
    try:
        folder = Path(
            snapshot_download(repository, revision=revision or None, allow_patterns=list(FILES))
        )
    except (OSError, ValueError) as error:
        raise UserError(
            f"{name} does not exist here, and could not be fetched from the Hugging Face hub "
            f"({type(error).__name__}). Check the name; for a private pack, run `hf auth login`."
        ) from None
    if not (folder / MANIFEST).is_file():
        raise UserError(f"{name} on the hub has no {MANIFEST}. Upload a run's pack folder.")
    return Pack(folder, f"{HUB_PREFIX}{repository}@{folder.name}")  # which is its commit


def _load_language_pack(pack: Pack, options: ModelOptions) -> VqaModel:
    assert pack.manifest.base is not None
    source, tokenizer = options.english_model or pack.base_source(), pack.tokenizer()
    if english := find_pack(source):
        model = english.english_model()
    else:
        ema = options.ema and pack.manifest.base.ema
        model = _load_published(source, options, ema, pack.answers(), tokenizer)
    pack.apply_to(model, tokenizer)
    return model


def _load_published(
    source: str,
    options: ModelOptions,
    ema: bool,
    answers: AnswerList | None = None,
    tokenizer: TextTokenizer | None = None,
) -> VqaModel:
    path = download(source, options.cache_dir) if is_url(source) else Path(source)
    checkpoint = read_checkpoint(path, ema)
    if answers is None:
        config = read_config(checkpoint)
        file = options.answers or options.gqa_ann_path / answer_file_name(config.split_qa_heads)
        if not file.is_file():
            raise UserError(
                f"{source} needs its answer list, and {file} does not exist. {ANNOTATIONS_HELP} "
                "Give its path as --answers, or as answers= in Python."
            )
        answers = AnswerList.read(file)
        if answers.sizes != config.answer_sizes:
            raise UserError(
                f"{file} lists {answers.sizes} answers, but {source} has {config.answer_sizes}. "
                "Give the list that it was trained with."
            )
    base = Base(source if is_url(source) else str(path.resolve()), hash="", ema=ema)
    return from_published(checkpoint, base, answers, tokenizer)


def check_restated(model: VqaModel, options: CommonOptions, source: str) -> None:
    """A flag that describes the architecture must describe this model's."""
    config = model.mdetr.config
    actual = {name: getattr(config, name) for name in ARCHITECTURE}
    will_be_adapted = isinstance(options, TrainingOptions) and not model.is_adapted
    if not will_be_adapted:
        actual["text_tokenizer_type"] = model.tokenizer.name
        actual["reduction_factor"] = model.reduction_factor
    for name, value in actual.items():
        stated = getattr(options, name, None)
        if stated is not None and _canonical(name, stated) != _canonical(name, value):
            raise UserError(f"--{name} is {stated}, but {source} has {value}. Drop the flag.")
    if options.unified_qa_head if config.split_qa_heads else options.split_qa_heads:
        flag = "unified_qa_head" if config.split_qa_heads else "split_qa_heads"
        raise UserError(f"--{flag} does not describe {source}. Drop the flag.")


def _canonical(name: str, value: object) -> object:
    if name == "backbone":
        return architecture_name(str(value))
    return Path(value).name if isinstance(value, str) else value  # FacebookAI/x is x
