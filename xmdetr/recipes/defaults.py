"""The values for open options, which depend on the recipe, the model and the run so far."""

from pathlib import Path

from xmdetr.downloads import is_remote
from xmdetr.options import FinetuneOptions, TrainOptions
from xmdetr.options.recipes import FEW_SHOT, Defaults
from xmdetr.stored.run_config import defaults_as_begun
from xmdetr.vqa.loading import recipe_changes
from xmdetr.vqa.sources import find_pack


def training_defaults(options: TrainOptions, folder: Path) -> Defaults:
    usual = options.recipe_defaults()
    is_there = options.load and (is_remote(options.load) or Path(options.load).exists())
    if options.load and is_there:  # or else it is reported with the other missing inputs
        usual |= recipe_changes(options.load, options.recipe)
        if (pack := find_pack(options.load)) and pack.manifest.reduction_factor:
            usual["reduction_factor"] = None  # it has its adapters already
    return usual | defaults_as_begun(folder, "train", options.recipe)


def finetuning_defaults(options: FinetuneOptions, folder: Path) -> Defaults:
    pack = find_pack(str(options.load))
    usual = FEW_SHOT["bridge" if pack and pack.manifest.bridge else "paper"]
    return usual | defaults_as_begun(folder, "finetune", None)
