"""Filling in the options that depend on the recipe, the model and the run so far."""

from pathlib import Path
from typing import TypeVar

from xmdetr.downloads import is_remote
from xmdetr.engine.run_folder import options_as_begun
from xmdetr.options import FinetuneOptions, TrainingOptions, TrainOptions
from xmdetr.options.recipes import FEW_SHOT, Defaults
from xmdetr.vqa.loading import recipe_changes
from xmdetr.vqa.sources import find_pack

Options = TypeVar("Options", bound=TrainingOptions)


def settled_training(options: TrainOptions, folder: Path) -> TrainOptions:
    usual = options.recipe_defaults()
    is_there = options.load and (is_remote(options.load) or Path(options.load).exists())
    if options.load and is_there:  # or else it is reported with the other missing inputs
        usual |= recipe_changes(options.load, options.recipe)
        if (pack := find_pack(options.load)) and pack.manifest.reduction_factor:
            usual["reduction_factor"] = None  # it has its adapters already
    return _settled(options, usual, folder)


def settled_finetuning(options: FinetuneOptions, folder: Path) -> FinetuneOptions:
    pack = find_pack(str(options.load))
    return _settled(
        options, FEW_SHOT["bridge" if pack and pack.manifest.bridge else "paper"], folder
    )


def _settled(options: Options, usual: Defaults, folder: Path) -> Options:
    """A run keeps the defaults that it began with, whatever a later release prefers."""
    begun = options_as_begun(folder)
    return options.filled({name: begun.get(name, value) for name, value in usual.items()})
