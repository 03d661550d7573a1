"""`xmdetr contrastive`."""

from dataclasses import dataclass
from pathlib import Path

from mdetr.errors import require
from xmdetr.data import locations
from xmdetr.options.training import CaptionOptions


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

    def require_inputs(self) -> None:
        missing = locations.Missing()
        missing.check(Path(str(self.contrastive_path)), "Captions", "contrastive_path")
        missing.report()


def contrastive(options: ContrastiveOptions) -> Path:
    from xmdetr.recipes.teaching import recipe_of, teach
    from xmdetr.streams.captions import Captions

    options.require_inputs()
    folder, source = options.folder(f"{options.lang}-contrastive"), str(options.load)
    recipe = options.recipe_from(recipe_of(source))
    with options.job("contrastive", folder) as job:
        captions = options.given_to(Captions, job)
        epoch = captions.sampler.updates_per_epoch
        options.given_to(
            teach, job, recipe, [(captions, 1)], options.epochs * epoch, epoch, source=source
        )
    return folder
