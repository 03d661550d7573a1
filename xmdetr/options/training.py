"""The options of every command that trains, and of `contrastive` and `finetune`."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from xmdetr.options.common import (
    OPEN,
    CommonOptions,
    OpenFloat,
    OpenInt,
    OpenSchedule,
    Schedule,
    Switch,
    require,
)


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
    # The weight decay.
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
    # Steps between checkpoints; 0 saves only when the run stops or ends.
    checkpoint_every: int = 500
    # Train all rows of the embedding table, and not only those of tokens in the data.
    full_vocabulary: Switch = False
    # Add the box losses of every decoder layer.
    aux_loss: bool = False

    def filled(self, defaults: Mapping[str, object]) -> Self:
        """With these values for the options that were left open."""
        whole = copy(self)
        for name, value in defaults.items():
            if getattr(self, name) is None:
                object.__setattr__(whole, name, value)
        whole.check_filled(self)
        return whole

    def check_filled(self, given: Self) -> None:
        """The checks that need those values. `given` is what the user chose."""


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
        require(self.load, "Give the model to start from with --load.")
        require(self.contrastive_path, "Give the captions with --contrastive_path.")
        require(self.contrastive_loss, "This command needs its loss. Drop --no_contrastive_loss.")
        self.refuse(("aux_loss",), "on captions")


@dataclass(frozen=True, kw_only=True)
class FinetuneOptions(QaOptions):
    """Finetune on a language's few-shot questions, and keep the best epoch on its dev split."""

    # Passes over the questions. Default: 10, or 3 for a bridge.
    epochs: OpenInt = OPEN
    # AdamW's learning rate. Default: 2e-4, or 3e-5 for a bridge.
    lr: OpenFloat = OPEN
    # The rate after the warm-up. Default: constant, or linear for a bridge.
    schedule: OpenSchedule = OPEN
    # Your own labelled questions, in place of --n_shot.
    train_questions: tuple[Path, ...] = ()
    # Your own dev questions, in place of xGQA's.
    val_questions: Path | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.load, "Give the model to start from with --load.")
        require(
            bool(self.n_shot) != bool(self.train_questions),
            "Give either --n_shot (1, 5, 10, 20, 25 or 48) or --train_questions.",
        )
        if self.eval_every == 0:
            self.refuse(("val_questions",), "with --eval_every 0")
