"""The options of `train`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from xmdetr.options.common import (
    ENGLISH,
    OPEN,
    OpenFloat,
    OpenInt,
    OpenSchedule,
    Recipe,
    Switch,
    require,
)
from xmdetr.options.recipes import TRAINING, Defaults
from xmdetr.options.training import CaptionOptions, QaOptions

_CAPTION_DETAILS = ("caption_img_path", "caption_split", "english_captions")
_ENGLISH_ONLY = (
    "fresh_encoders",
    "train_backbone",
    "train_text_encoder",
    "encoder_lr",
    "dropout",
)


@dataclass(frozen=True, kw_only=True)
class TrainOptions(QaOptions, CaptionOptions):
    """Teach the model a language from a dictionary and text. --lang en trains the English model."""

    # paper is the published method, default improves its start and losses, bridge uses XLM-R.
    recipe: Recipe = "default"
    # The learning rate. Default: the recipe's, in docs/transfer.md; --lang en takes paper's.
    lr: OpenFloat = OPEN
    # The rate after the warm-up. Default: the recipe's.
    schedule: OpenSchedule = OPEN
    # Steps over which the learning rate rises from 0. Default: the recipe's.
    warmup_steps: OpenInt = OPEN
    # What trains the adapters' matrices. Default: muon for bridge, else adamw, like all the rest.
    adapter_optimizer: Literal["adamw", "muon"] | None = None
    # Questions in a row that share one view of a picture, and so one pass of the backbone.
    questions_per_picture: int = 8
    # Optimizer steps, over all streams. Default: the recipe's.
    max_steps: OpenInt = OPEN
    # Batches that a rank adds up for one step. Default: 2, or 1 for bridge.
    gradient_accumulation: OpenInt = OPEN
    # Dictionaries. Default: the packaged en-<lang>.txt.
    code_switch_path: tuple[Path, ...] = ()
    # Text in the language: a file, a folder, or hf:NAME[:CONFIG]. Default: data/text/<lang>.
    mlm_dir: str | None = None
    # English question files, in place of GQA's train and val in --gqa_ann_path.
    train_questions: tuple[Path, ...] = ()
    # Scene graphs, which give boxes to questions in GQA's own layout.
    scene_graphs: tuple[Path, ...] = ()
    # The share of steps on code-switched questions; 0 drops a stream. Default: 1, or 0 for bridge.
    qa_share: OpenFloat = OPEN
    # The share of steps on masked text. Default: 1, or 0 for bridge.
    mlm_share: OpenFloat = OPEN
    # The share of steps that imitate the English model's text states. Default: 2, or 0 for paper.
    distill_share: OpenFloat = OPEN
    # In distillation, the weight of the answers against the text states. Default: 0.5.
    answer_kl_coef: OpenFloat = OPEN
    # In distillation, the part of the questions that stays English, which the pack then keeps.
    english_rate: float = 0.15
    # In distillation, the part of the switched questions whose words are reordered.
    reorder_rate: OpenFloat = OPEN
    # Code-switched questions that a new bridge's map is fitted to. With 0 it is the identity.
    bridge_questions: int = 1600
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
        require(self.dropout < 1, "--dropout must be below 1.")
        if self.lang == ENGLISH:
            language = ("code_switch_path", "mlm_dir", "mlm_share", "contrastive_path", "n_shot")
            vocabulary = ("text_tokenizer_type", "reduction_factor", "full_vocabulary")
            method = ("recipe", "qa_share", "distill_share", "adapter_optimizer")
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

    def recipe_defaults(self) -> Defaults:
        return dict(TRAINING["paper" if self.lang == ENGLISH else self.recipe])

    def check_filled(self, given: Self) -> None:
        if self.recipe == "bridge":
            require(not self.mlm_share, "A bridge has no embeddings to train. Drop --mlm_share.")
            require(self.distill_share, "A bridge starts from distillation. Give that a share.")
        else:
            given.refuse(("bridge_questions",), "except with --recipe bridge")
        require(max(self.english_rate, self.reorder_rate) <= 1, "A rate is at most 1.")
        if not self.distill_share:
            given.refuse(("answer_kl_coef", "english_rate", "reorder_rate"), "without distillation")
        if not self.reads_questions:
            given.refuse(("code_switch_path", "train_questions"), "without English questions")
            if not self.mlm_share:  # with questions, text gives a dictionary its capitals
                given.refuse(("mlm_dir",), "with --mlm_share 0")
        if not (self.qa_share or self.n_shot):
            answering = ("qa_loss_coef", "questions_per_picture", "augment", "aux_loss")
            given.refuse((*answering, "scene_graphs"), "without the QA stream (--qa_share)")
        require(
            self.reads_questions or self.mlm_share or self.contrastive_path or self.n_shot,
            "There is nothing to train on. Give a stream a share above 0.",
        )
        require(
            self.contrastive_share and self.shot_share,
            "To drop the caption or few-shot stream, leave out --contrastive_path or --n_shot.",
        )

    @property
    def reads_questions(self) -> bool:
        return bool(self.qa_share or self.distill_share)
