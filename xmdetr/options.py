"""What each command can be told. The comments on fields are the text of `--help`."""

import os
import re
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Annotated, Literal

from tyro.conf import FlagCreatePairsOff

from mdetr.errors import UserError

ENGLISH = "en"
PUBLISHED_MDETR = "https://zenodo.org/record/4721981/files/gqa_EB5_checkpoint.pth"
DEFAULT_ANNOTATIONS = Path("data/gqa/annotations")

Precision = Literal["auto", "fp32", "bf16"]
Recipe = Literal["default", "paper", "bridge"]
Schedule = Literal["constant", "linear"]
Switch = Annotated[bool, FlagCreatePairsOff]

_POSITIVE = (
    *("batch_size", "gradient_accumulation", "max_steps", "epochs", "log_every", "lr"),
    *("max_seq_length", "reduction_factor", "questions_per_picture", "val_size", "picture_size"),
    *("hidden_dim", "nheads", "dim_feedforward", "enc_layers", "dec_layers", "num_queries"),
    *("preprocessing_num_workers", "rank_timeout"),
)
ARCHITECTURE = (
    *("backbone", "text_encoder_type", "hidden_dim", "nheads", "dim_feedforward"),
    *("enc_layers", "dec_layers", "num_queries", "picture_size"),
)


def default_cache_dir() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "xmdetr"


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    # A published MDETR or xMDETR file, a URL, a language pack or a run folder.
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
    # How much narrower than the text encoder its adapters are. Default: 16.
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
                _require(0 <= value < float("inf"), f"--{option.name} cannot be {value}.")
                _require(value or option.name not in _POSITIVE, f"--{option.name} cannot be 0.")
        lang = getattr(self, "lang", None)
        _require(
            lang is None or re.fullmatch(r"[A-Za-z][\w-]*", lang),
            f"--lang {lang!r} is not a language code. Use one like de or pt-BR.",
        )
        _require(self.combine_datasets and self.combine_datasets_val, "Name gqa as the data set.")
        _require(self.do_qa, "Only question answering is supported. Drop --no_do_qa.")
        _require(not self.contrastive_align_loss, "--contrastive_align_loss is not supported.")
        _require(
            not (self.split_qa_heads and self.unified_qa_head),
            "Give --split_qa_heads or --unified_qa_head, not both.",
        )

    def refuse(self, names: tuple[str, ...], reason: str) -> None:
        """Fail if one of the named options was changed, since it would have no effect."""
        for option in fields(self):
            changed = option.name in names and getattr(self, option.name) != option.default
            _require(not changed, f"--{option.name} has no effect {reason}. Drop it.")


@dataclass(frozen=True, kw_only=True)
class TrainingOptions(CommonOptions):
    # The language to learn.
    lang: str
    # The run folder. Running again with the same one resumes. Default: under runs/.
    output_dir: Path | None = None
    # AdamW's learning rate.
    lr: float = 1e-4
    # Steps over which the learning rate rises from 0.
    warmup_steps: int = 0
    # After the warm-up, the rate stays or falls to 0 at the last step.
    schedule: Schedule = "constant"
    # AdamW's weight decay.
    weight_decay: float = 1e-4
    # The largest gradient norm. 0 turns clipping off.
    clip_max_norm: float = 1.0
    # Batches that a rank adds up for one step.
    gradient_accumulation: int = 1
    # Tokens in a sample. Text and captions are cut to it; a longer question is an error.
    max_seq_length: int = 128
    # Steps between lines of metrics.jsonl for each stream.
    log_every: int = 10
    # Steps between validations; 0 for none. Default: 2000 for train, else each epoch.
    eval_every: int | None = None
    # Steps between checkpoints; 0 saves only when the run is told to stop.
    checkpoint_every: int = 500
    # Train all rows of the embedding table, and not only those of tokens in the data.
    full_vocabulary: Switch = False
    # Add the box losses of every decoder layer.
    aux_loss: bool = False


@dataclass(frozen=True, kw_only=True)
class QaOptions(TrainingOptions):
    # The weight of the answer losses against the box losses.
    qa_loss_coef: float = 25
    # Questions in a row that share one view of a picture, and so one pass of the backbone.
    questions_per_picture: int = 4
    # Random scales and crops. Without them, picture features are cached.
    augment: bool = True
    # xGQA's few-shot set, by its number of pictures: 1, 5, 10, 20, 25 or 48.
    n_shot: int = 0


@dataclass(frozen=True, kw_only=True)
class CaptionOptions(TrainingOptions):
    # A caption JSON file, a Multi30K folder, or a COCO-CN folder or file.
    contrastive_path: Path | None = None
    # The captions' pictures. Default: beside the captions.
    caption_img_path: Path | None = None
    # Which split of Multi30K or COCO-CN to train on.
    caption_split: str = "train"
    # COCO's caption files, which give COCO-CN its English side.
    english_captions: tuple[Path, ...] = ()
    # The most questions or captions to hold out for validation.
    val_size: int = 1000


_CAPTION_DETAILS = ("caption_img_path", "caption_split", "english_captions")
_ENGLISH_ONLY = ("fresh_encoders", "train_backbone", "train_text_encoder", "encoder_lr", "dropout")
_RECIPES: dict[Recipe, dict[str, object]] = {
    "default": {"lr": 1e-3, "schedule": "linear", "mlm_share": 1.0, "distill_share": 2.0},
    "paper": {"lr": 1e-4, "schedule": "constant", "mlm_share": 1.0, "distill_share": 0.0},
    "bridge": {"lr": 1e-3, "schedule": "linear", "mlm_share": 0.0, "distill_share": 2.0},
}


@dataclass(frozen=True, kw_only=True)
class TrainOptions(QaOptions, CaptionOptions):
    """Teach the model a language from a dictionary and text. --lang en trains the English model."""

    # paper is the published method, default improves its start and losses, bridge uses XLM-R.
    recipe: Recipe = "default"
    # AdamW's learning rate. Default: 1e-3, or 1e-4 for paper and for --lang en.
    lr: float | None = None  # type: ignore[assignment]
    # The rate after the warm-up. Default: linear, or constant for paper and for --lang en.
    schedule: Schedule | None = None  # type: ignore[assignment]
    # Questions in a row that share one view of a picture, and so one pass of the backbone.
    questions_per_picture: int = 8
    # Optimizer steps, over all streams.
    max_steps: int = 100_000
    # Batches that a rank adds up for one step.
    gradient_accumulation: int = 2
    # Dictionaries. Default: the packaged en-<lang>.txt.
    code_switch_path: tuple[Path, ...] = ()
    # Text in the language: a file, a folder, or hf:NAME[:CONFIG]. Default: data/text/<lang>.
    mlm_dir: str | None = None
    # English question files, in place of GQA's train and val in --gqa_ann_path.
    train_questions: tuple[Path, ...] = ()
    # Scene graphs, which give boxes to questions in GQA's own layout.
    scene_graphs: tuple[Path, ...] = ()
    # The share of steps on code-switched questions. Shares are relative; 0 drops a stream.
    qa_share: float = 1
    # The share of steps on masked text. Default: 1, or 0 for bridge.
    mlm_share: float | None = None
    # The share of steps that imitate the English model's text states. Default: 2, or 0 for paper.
    distill_share: float | None = None
    # The share of steps on captions, with --contrastive_path.
    contrastive_share: float = 1
    # The share of steps on few-shot questions, with --n_shot.
    shot_share: float = 1
    # For --lang en: start the backbone and text encoder from random weights, and train them.
    fresh_encoders: Switch = False
    # For --lang en: train the backbone too.
    train_backbone: Switch = False
    # For --lang en: train the text encoder too.
    train_text_encoder: Switch = False
    # For --lang en: the learning rate of those two. Default: --lr if fresh, else a tenth of it.
    encoder_lr: float | None = None
    # For --lang en: dropout in the layers that train.
    dropout: float = 0.1
    # The transformer's width. This and the sizes below default to the published model's.
    hidden_dim: int | None = None
    # Attention heads.
    nheads: int | None = None
    # The feed-forward width.
    dim_feedforward: int | None = None
    # Encoder layers.
    enc_layers: int | None = None
    # Decoder layers.
    dec_layers: int | None = None
    # Object queries.
    num_queries: int | None = None
    # The short side of pictures, in pixels.
    picture_size: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _require(self.dropout < 1, "--dropout must be below 1.")
        if self.lang == ENGLISH:
            language = ("code_switch_path", "mlm_dir", "mlm_share", "contrastive_path", "n_shot")
            vocabulary = ("text_tokenizer_type", "reduction_factor", "full_vocabulary")
            method = ("recipe", "qa_share", "distill_share")
            self.refuse((*language, *vocabulary, *method), "with --lang en")
            if self.load:
                self.refuse(("fresh_encoders",), "with --load")
            if not (self.fresh_encoders or self.train_backbone or self.train_text_encoder):
                self.refuse(("encoder_lr",), "while both encoders are frozen")
        else:
            self.refuse(_ENGLISH_ONLY, "except with --lang en")
        if not self.contrastive_path:
            self.refuse((*_CAPTION_DETAILS, "contrastive_share"), "without --contrastive_path")
        if not self.n_shot:
            self.refuse(("shot_share",), "without --n_shot")
        for name, value in _RECIPES["paper" if self.lang == ENGLISH else self.recipe].items():
            if getattr(self, name) is None:
                object.__setattr__(self, name, value)
        if self.recipe == "bridge":
            self.refuse(("full_vocabulary",), "with --recipe bridge, whose embeddings are frozen")
            _require(not self.mlm_share, "A bridge has no embeddings to train. Drop --mlm_share.")
            _require(self.distill_share, "A bridge starts from distillation. Give that a share.")
        if not self.reads_questions:
            self.refuse(("code_switch_path", "train_questions"), "without English questions")
            if not self.mlm_share:  # with questions, text gives a dictionary its capitals
                self.refuse(("mlm_dir",), "with --mlm_share 0")
        if not (self.qa_share or self.n_shot):
            answering = ("qa_loss_coef", "questions_per_picture", "augment", "aux_loss")
            self.refuse((*answering, "scene_graphs"), "with --qa_share 0")
        _require(
            self.reads_questions or self.mlm_share or self.contrastive_path or self.n_shot,
            "There is nothing to train on. Give a stream a share above 0.",
        )
        _require(
            self.contrastive_share and self.shot_share,
            "To drop the caption or few-shot stream, leave out --contrastive_path or --n_shot.",
        )

    @property
    def reads_questions(self) -> bool:
        return bool(self.qa_share or self.distill_share)


@dataclass(frozen=True, kw_only=True)
class ContrastiveOptions(CaptionOptions):
    """Pull pictures and their English and translated captions together."""

    # Passes over the captions.
    epochs: int = 10
    # AdamW's learning rate.
    lr: float = 1e-5
    # Captions for each rank. Those of all ranks are each other's negatives.
    batch_size: int = 64
    # Tokens in a caption; longer ones are cut.
    max_seq_length: int = 64
    # The loss that this command trains. Only 'yes' is accepted.
    contrastive_loss: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        _require(self.load, "Give the model to start from with --load.")
        _require(self.contrastive_path, "Give the captions with --contrastive_path.")
        _require(self.contrastive_loss, "This command needs its loss. Drop --no_contrastive_loss.")
        self.refuse(("aux_loss",), "on captions")


@dataclass(frozen=True, kw_only=True)
class FinetuneOptions(QaOptions):
    """Finetune on a language's few-shot questions, and keep the best epoch on its dev split."""

    # Passes over the questions.
    epochs: int = 10
    # AdamW's learning rate.
    lr: float = 2e-4
    # Your own labelled questions, in place of --n_shot.
    train_questions: tuple[Path, ...] = ()
    # Your own dev questions, in place of xGQA's.
    val_questions: Path | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _require(self.load, "Give the model to start from with --load.")
        _require(
            bool(self.n_shot) != bool(self.train_questions),
            "Give either --n_shot (1, 5, 10, 20, 25 or 48) or --train_questions.",
        )
        if self.eval_every == 0:
            self.refuse(("val_questions",), "with --eval_every 0")


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(CommonOptions):
    """Score a model, or a file of predictions, on xGQA or on your own questions."""

    # The questions' language, or 'all' for a folder of packs. Default: the model's.
    lang: str | None = None
    # The xGQA split. Default: test.
    split: Literal["dev", "test", "zero_shot"] | None = None
    # A question file, in place of --split.
    questions: Path | None = None
    # Scene graphs, which give boxes to English questions in GQA's own layout.
    scene_graphs: tuple[Path, ...] = ()
    # Only score these predictions. No model or picture is needed.
    predictions: Path | None = None
    # The English originals of --questions, for agreement with the English model.
    english_questions: Path | None = None
    # Compare with the English model's answers, where the English questions are at hand.
    agreement: bool = True
    # Score questions even if the model trained on their pictures.
    allow_seen_pictures: Switch = False
    # Where results go. Default: eval/ in the run folder, else under results/.
    output_dir: Path | None = None
    # What this command does. Only 'yes' is accepted.
    eval: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        _require(self.eval, "This command only evaluates. Drop --no_eval.")
        _require(bool(self.load) != bool(self.predictions), "Give --load or --predictions.")
        _require(not (self.split and self.questions), "Give --split or --questions, not both.")
        if self.predictions:
            model = ("english_model", "answers", "english_questions", "allow_seen_pictures")
            self.refuse((*model, "scene_graphs", *ARCHITECTURE), "with --predictions")
            _require(self.questions or self.lang, "Say what was answered: --questions or --lang.")
        if not self.agreement:
            self.refuse(("english_questions",), "with --no_agreement")
        if self.lang == "all":
            self.refuse(("questions", "predictions", "scene_graphs"), "with --lang all")


@dataclass(frozen=True, kw_only=True)
class ExportOptions(ModelOptions):
    """Write a pack as a checkpoint in the published layout, and its adapter on its own."""

    # A language pack or a run folder.
    load: str
    # A new folder for checkpoint.pth and adapter/.
    output_dir: Path


@dataclass(frozen=True, kw_only=True)
class DemoOptions:
    """Train a tiny English model on drawn scenes and teach it German. Nothing is downloaded."""

    # Where the scenes and runs go. Default: a new folder under runs/.
    output_dir: Path | None = None


def _require(condition: object, message: str) -> None:
    if not condition:
        raise UserError(message)
