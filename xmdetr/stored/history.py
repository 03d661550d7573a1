"""The stages that made a model, as its pack and its results keep them. See docs/packs.md."""

from collections.abc import Sequence
from typing import Any

from xmdetr.constants import ENGLISH

Stage = dict[str, Any]


def made_english_model(stage: Stage) -> bool:
    return stage["command"] == "train" and stage["lang"] == ENGLISH


def kept_its_start(stage: Stage) -> bool:
    return stage.get("kept_step") == 0


def chose_on(split: str, history: Sequence[Stage]) -> bool:
    """For stages of format version 1, which did not note the pictures that they validated on."""
    return any(
        stage["command"] == "finetune"
        and stage.get("validation")
        and "inputs" not in stage
        and split == stage.get("settings", {}).get("val_questions", "dev").removesuffix(".json")
        for stage in history
    )
