"""The options of every command that trains."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from xmdetr.data import locations
from xmdetr.options.common import CommonOptions, Schedule, Switch
from xmdetr.stored.run_config import defaults_as_begun, new_config

if TYPE_CHECKING:
    from xmdetr.recipes.paper import Paper
    from xmdetr.streams.job import Job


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

    def folder(self, usual_name: str) -> Path:
        return self.output_dir or Path("runs") / usual_name

    def filled(self, command: str, folder: Path, usual: Mapping[str, object]) -> Self:
        """With values for the options that were left open: `usual`, or what the run began with."""
        defaults = {**usual, **defaults_as_begun(folder, command, getattr(self, "recipe", None))}
        whole = copy(self)
        vars(whole).update({k: v for k, v in defaults.items() if getattr(self, k) is None})
        vars(whole)["_defaults"] = defaults
        return whole

    def recipe_from(self, kind: "type[Paper]") -> "Paper":
        self.refuse(kind.unused_options, "with this recipe")
        return self.given_to(kind)

    @contextmanager
    def job(self, command: str, folder: Path) -> "Iterator[Job]":
        from xmdetr.engine import trainer
        from xmdetr.engine.run_folder import claimed_run_folder
        from xmdetr.streams.job import Job

        with self.joined_ranks() as ranks:
            config = new_config(command, asdict(self), vars(self).get("_defaults", {}), ranks.size)
            with claimed_run_folder(folder, config, ranks) as run:
                schedule = self.given_to(trainer.Schedule)
                yield self.given_to(Job, run, ranks, schedule, self.loader(), self.feature_cache())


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

    @property
    def shot_file(self) -> Path:
        return locations.xgqa_file(self.gqa_ann_path, self.lang, f"train_{self.n_shot}")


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
