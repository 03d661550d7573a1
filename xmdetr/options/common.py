"""The options that commands share."""

import os
import re
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

from tyro.conf import FlagCreatePairsOff

from mdetr.errors import UserError

ENGLISH = "en"
PUBLISHED_MDETR = "https://zenodo.org/record/4721981/files/gqa_EB5_checkpoint.pth"
DEFAULT_ANNOTATIONS = Path("data/gqa/annotations")

Precision = Literal["auto", "fp32", "bf16"]
Recipe = Literal["default", "paper", "bridge"]
Schedule = Literal["constant", "linear"]
Switch = Annotated[bool, FlagCreatePairsOff]

# An option that the recipe fills in unless it is given. Only the parser sees it open.
OPEN: Any = None
if TYPE_CHECKING:
    OpenInt: TypeAlias = int
    OpenFloat: TypeAlias = float
    OpenSchedule: TypeAlias = Schedule
else:
    OpenInt, OpenFloat, OpenSchedule = int | None, float | None, Schedule | None

_POSITIVE = (
    *("batch_size", "gradient_accumulation", "max_steps", "epochs", "log_every", "lr"),
    *("max_seq_length", "reduction_factor", "questions_per_picture", "val_size", "picture_size"),
    *("hidden_dim", "nheads", "dim_feedforward", "enc_layers", "dec_layers", "num_queries"),
    *("preprocessing_num_workers", "rank_timeout", "layers", "top_answers", "caption_steps"),
)
ARCHITECTURE = (
    *("backbone", "text_encoder_type", "hidden_dim", "nheads", "dim_feedforward"),
    *("enc_layers", "dec_layers", "num_queries", "picture_size"),
)


def default_cache_dir() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "xmdetr"


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    # A published MDETR or xMDETR file, a URL, a language pack, a run folder or a hub name.
    load: str | None = None
    # Where a pack's English model is, if it has moved.
    english_model: str | None = None
    # Take a checkpoint's EMA weights where it has them.
    ema: bool = True
    # The answer list, for a model that has none. Default: the one in --gqa_ann_path.
    answers: Path | None = None
    # The annotations, with xGQA's splits under fewshot/<lang>/.
    gqa_ann_path: Path = DEFAULT_ANNOTATIONS
    # Holds downloads, question tables and picture features.
    cache_dir: Path = field(default_factory=default_cache_dir)


@dataclass(frozen=True, kw_only=True)
class CommonOptions(ModelOptions):
    # A JSON file of options. Flags override it.
    dataset_config: Path = Path("gqa.json")
    # The folder of pictures.
    vg_img_path: Path = Path("data/gqa/images")
    # The training sets. GQA is the only one.
    combine_datasets: tuple[Literal["gqa"], ...] = ("gqa",)
    # The validation sets. GQA is the only one.
    combine_datasets_val: tuple[Literal["gqa"], ...] = ("gqa",)
    # Which of GQA's training files to read.
    gqa_split_type: Literal["balanced", "all"] = "balanced"
    # Samples that a rank handles at once.
    batch_size: int = 16
    # auto is bf16 where the hardware has it.
    precision: Precision = "auto"
    # cpu, cuda or cuda:N. Default: this rank's GPU, if there is one.
    device: str | None = None
    # Seeds every random choice.
    seed: int = 42
    # Loader processes for each rank and stream. Default: 4 on a GPU, 0 on a CPU.
    num_workers: int | None = None
    # Threads that tokenise text at the start. Default: all cores.
    preprocessing_num_workers: int | None = None
    # The most that cached picture features may take. 0 turns that cache off.
    cache_gb: float = 20
    # Refuse to start unless launched by torchrun.
    distributed: Switch = False
    # Seconds that a rank waits for the others before it gives up.
    rank_timeout: int = 1800
    # resnet101 or timm_<name>. This and the flags below are checked against a loaded model.
    backbone: str | None = None
    # A RoBERTa on the hub or in a folder.
    text_encoder_type: str | None = None
    # The new language's tokenizer, on the hub or in a folder. Default: xlm-roberta-base.
    text_tokenizer_type: str | None = None
    # How much narrower than the text encoder its adapters are. Default: 16, or 8 for bridge.
    reduction_factor: int | None = None
    # The model has one answer head a question type, as a new one does by default.
    split_qa_heads: Switch = False
    # The model has a single answer head.
    unified_qa_head: Switch = False
    # The model answers questions. Every supported one does.
    do_qa: bool = True
    # MDETR's alignment loss, which the GQA model does not use. Only 'no' is accepted.
    contrastive_align_loss: bool = False

    def __post_init__(self) -> None:
        for option in fields(self):
            value = getattr(self, option.name)
            if isinstance(value, int | float):
                require(0 <= value < float("inf"), f"--{option.name} cannot be {value}.")
                require(value or option.name not in _POSITIVE, f"--{option.name} cannot be 0.")
        lang = getattr(self, "lang", None)
        if lang is not None and not (lang == "all" and hasattr(self, "eval")):
            require_language_code(lang)
        require(self.combine_datasets and self.combine_datasets_val, "Name gqa as the data set.")
        require(self.do_qa, "Only question answering is supported. Drop --no_do_qa.")
        require(not self.contrastive_align_loss, "--contrastive_align_loss is not supported.")
        require(
            not (self.split_qa_heads and self.unified_qa_head),
            "Give --split_qa_heads or --unified_qa_head, not both.",
        )

    def refuse(self, names: tuple[str, ...], reason: str) -> None:
        refuse(self, names, reason)


def refuse(options: Any, names: tuple[str, ...], reason: str) -> None:
    """Fail if one of the named options was changed, since it would have no effect."""
    for option in fields(options):
        changed = option.name in names and getattr(options, option.name) != option.default
        require(not changed, f"--{option.name} has no effect {reason}. Drop it.")


def require_language_code(lang: str) -> None:
    require(
        re.fullmatch(r"[A-Za-z][\w-]*", lang),
        f"--lang {lang!r} is not a language code. Use one like de or pt-BR.",
    )
    require(
        lang.lower() != "all",
        "Only `evaluate` takes --lang all. Give one language, such as de. A sweep trains several: "
        "see docs/clusters.md.",
    )


def require(condition: object, message: str) -> None:
    if not condition:
        raise UserError(message)
