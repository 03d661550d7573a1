"""`xmdetr finetune`."""

from dataclasses import dataclass
from pathlib import Path

from mdetr.errors import require
from xmdetr.data import locations
from xmdetr.options.common import OPEN, OpenFloat, OpenInt, OpenSchedule
from xmdetr.options.training import QaOptions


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

    @property
    def shot_files(self) -> tuple[Path, ...]:
        return self.train_questions or (self.shot_file,)

    @property
    def dev_file(self) -> Path | None:
        usual = locations.xgqa_file(self.gqa_ann_path, self.lang, "dev")
        return None if self.eval_every == 0 else self.val_questions or usual

    def require_inputs(self) -> None:
        missing, flag = locations.Missing(), "n_shot" if self.n_shot else "train_questions"
        missing.check(self.vg_img_path, "GQA's pictures", "vg_img_path", locations.PICTURES_HELP)
        for file in self.shot_files:
            missing.check(file, "Few-shot questions", flag, locations.XGQA_HELP)
        if self.dev_file:
            missing.check(self.dev_file, "Dev questions", "val_questions", locations.XGQA_HELP)
        missing.report(locations.prepare_help(self.lang, "finetune"))


def finetune(options: FinetuneOptions) -> Path:
    from xmdetr.recipes.teaching import recipe_of, teach
    from xmdetr.streams.qa import Qa, Shots

    options.require_inputs()
    kind, source = f"{options.n_shot}-shot" if options.n_shot else "finetuned", str(options.load)
    folder = options.folder(f"{options.lang}-{kind}")
    recipe = options.recipe_from(recipe_of(source))
    options = options.filled("finetune", folder, recipe.few_shot)
    with options.job("finetune", folder) as job:
        shots = options.given_to(Shots, job, qa=options.given_to(Qa))
        epoch = shots.questions.updates_per_epoch
        options.given_to(
            teach, job, recipe, [(shots, 1)], options.epochs * epoch, epoch, source=source
        )
    return folder
