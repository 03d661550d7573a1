"""A run's config.json, and what of it must stay the same for the run to be the same."""

from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec

from mdetr.errors import UserError
from xmdetr.constants import ARCHITECTURE, ENGLISH
from xmdetr.files import check_format_version, read_json
from xmdetr.stored.history import Stage
from xmdetr.stored.identity import Input
from xmdetr.stored.manifest import MANIFEST
from xmdetr.stored.places import PLACES

FORMAT_VERSION = 2
CONFIG = "config.json"
RUN_FILES = ("metrics.jsonl", "validation.jsonl", "tensorboard", "checkpoints", "pack", PLACES)

# How a run is carried out, and not what it learns.
_MEANS = {
    *("output_dir", "dataset_config", "cache_dir", "cache_gb", "device", "distributed"),
    *("num_workers", "preprocessing_num_workers", "rank_timeout", "log_every", "checkpoint_every"),
}
# Where inputs are. Their contents are compared instead.
_PLACES = {
    *("load", "english_model", "ema", "answers", "gqa_ann_path", "vg_img_path", "mlm_dir"),
    *("train_questions", "val_questions", "scene_graphs", "code_switch_path", "region_features"),
    *("contrastive_path", "captions", "caption_img_path", "english_captions", "english_questions"),
    *("backbone", "text_encoder_type", "text_tokenizer_type"),
}
_CONFIRMING = {
    *("do_qa", "contrastive_loss", "contrastive_align_loss", "split_qa_heads"),
    *("combine_datasets", "combine_datasets_val"),
}
_OF_A_NEW_MODEL = {*ARCHITECTURE, "unified_qa_head"}
_HEADLINE = ("lang", "seed", "name", "recipe", "n_shot")
_SPLITTING = ("batch_size", "gradient_accumulation")
_LENGTHS = ("max_steps", "epochs")
_LIBRARIES = ("xmdetr", "torch", "torchvision", "timm", "transformers", "datasets")
_HASH_DIGITS = 32
_FEW_SHOT_1 = {"lr": 2e-4, "schedule": "constant", "epochs": 10}
_BRIDGE_1 = {
    **{"lr": 1e-3, "warmup_steps": 0, "max_steps": 100_000, "gradient_accumulation": 2},
    **{"qa_share": 1, "reorder_rate": 0.7, "reduction_factor": None},
}


class RunConfig(msgspec.Struct, kw_only=True):
    format_version: int
    command: str
    options: dict[str, Any]
    samples_per_update: int
    defaults: dict[str, Any] = {}  # what its recipe gave to the options that were left open
    inputs: dict[str, str] = {}
    versions: dict[str, str] = {}
    extended_from: list[int] = []  # the lengths that it had before, in steps or epochs

    def settings(self) -> dict[str, Any]:
        """All that decides what is learnt, apart from the inputs."""
        left_out = {*_MEANS, *_PLACES, *_CONFIRMING, *_SPLITTING}
        left_out |= set() if _builds_a_model(self) else _OF_A_NEW_MODEL
        kept = {name: value for name, value in self.options.items() if name not in left_out}
        return kept | {"samples_per_update": self.samples_per_update}

    def stage(self, inputs: Mapping[str, Input]) -> Stage:
        """For a pack's history. Every setting is there, since defaults change."""
        settings = self.settings()
        headline = {name: settings.pop(name) for name in _HEADLINE if name in settings}
        if self.extended_from:  # its schedule was not that of a run of its final length
            settings["extended_from"] = self.extended_from
        named = {what: {"id": one.id, "name": one.name} for what, one in inputs.items()}
        return {"command": self.command, **headline, "settings": settings, "inputs": named}

    @property
    def length(self) -> int:
        return next(self.options[name] for name in _LENGTHS if self.options.get(name))


def new_config(
    command: str, options: Mapping[str, Any], defaults: Mapping[str, Any], num_ranks: int
) -> RunConfig:
    return RunConfig(
        format_version=FORMAT_VERSION,
        command=command,
        options=msgspec.json.decode(msgspec.json.encode(options, enc_hook=str)),
        samples_per_update=options["batch_size"] * options["gradient_accumulation"] * num_ranks,
        defaults=dict(defaults),
        versions={name: version(name) for name in _LIBRARIES},
    )


def is_run(folder: Path) -> bool:
    try:
        return "samples_per_update" in read_json(folder / CONFIG, dict)
    except (OSError, UserError):
        return False


def is_finished(folder: Path) -> bool:
    return (folder / "pack" / MANIFEST).is_file()


def begun_config(folder: Path) -> RunConfig | None:
    """None unless the folder holds work that a fresh start would lose."""
    if not (is_run(folder) and (is_finished(folder) or any(folder.glob("checkpoints/step-*")))):
        return None
    stated = read_json(folder / CONFIG, dict).get("format_version")
    check_format_version(stated, FORMAT_VERSION, folder / CONFIG)
    config = read_json(folder / CONFIG, RunConfig)
    return _from_version_1(config) if stated == 1 else config


def defaults_as_begun(folder: Path, command: str, recipe: str | None) -> dict[str, Any]:
    """A run keeps those that it began with, whatever a later release prefers."""
    config = begun_config(folder)
    is_same = config and (config.command, config.options.get("recipe")) == (command, recipe)
    return config.defaults if config and is_same else {}


def changed_options(then: RunConfig, now: RunConfig) -> list[str]:
    """A run may get longer, and may split its updates in another way."""
    before, changes = then.settings(), []
    for name, value in now.settings().items():
        old = before.get(name, value)
        # These are None until the model is built, or for good in version 1.
        is_open = None in (old, value) and name in (*_OF_A_NEW_MODEL, "reduction_factor")
        is_longer = name in _LENGTHS and old and value and value > old
        if old != value and not (
            is_open or is_longer or name in ("precision", "samples_per_update")
        ):
            changes.append(f"--{name} was {old} and is now {value}")
    (batch, batches), (new_batch, new_batches) = (
        [config.options[name] for name in _SPLITTING] for config in (then, now)
    )
    same_share = batch * batches == new_batch * new_batches
    if not (same_share or then.samples_per_update == now.samples_per_update):
        changes.append(
            f"--batch_size times --gradient_accumulation was {batch} x {batches} and is now "
            f"{new_batch} x {new_batches}"
        )
    return changes


def changed_inputs(then: RunConfig, now: Mapping[str, Input], streamed_too: bool) -> list[str]:
    if then.format_version == 1:  # it knew fewer of them, and some by other ids
        ids = {name: one.id if one.former is None else one.former for name, one in now.items()}
        return [name for name, old in then.inputs.items() if ids.get(name) != old]
    free = {name for name, one in now.items() if one.is_streamed and not streamed_too}
    ids = {name: one.id for name, one in now.items()}
    names = ({*ids} | {*then.inputs}) - (free & {*then.inputs})
    return sorted(name for name in names if ids.get(name) != then.inputs.get(name))


def _builds_a_model(config: RunConfig) -> bool:
    is_english = config.command == "train" and config.options["lang"] == ENGLISH
    return not config.options["load"] and (is_english or config.command == "baseline")


def _from_version_1(config: RunConfig) -> RunConfig:
    options, defaults = dict(config.options), _FEW_SHOT_1 if config.command == "finetune" else {}
    if config.command == "train":
        # What a run did that began before these were options.
        plain = {"answer_kl_coef": 0, "adapter_optimizer": "adamw"}
        defaults = {name: value for name, value in plain.items() if name not in options}
        defaults |= _BRIDGE_1 if options["recipe"] == "bridge" else {}
        stated = {name: value for name, value in options.items() if value is not None}
        options = options | plain | {"eval_every": 2000, "extra_streams": []} | stated
        if not options.pop("standardise", False) and _builds_a_model(config):
            options["standardise"] = False
    inputs = dict(config.inputs)
    if _builds_a_model(config):  # it ends in the random start's hash, which libraries change
        inputs["starting model"] = inputs["starting model"][:-_HASH_DIGITS]
    return msgspec.structs.replace(config, options=options, defaults=defaults, inputs=inputs)
