"""All that made a result's model what it is, apart from its language and seed."""

from dataclasses import dataclass

from xmdetr.data.locations import without_language
from xmdetr.evaluation.report.results import Result
from xmdetr.stored.history import Stage, kept_its_start, made_english_model
from xmdetr.stored.results import CHOSEN_ON_THESE

_START = "starting model"
_ENGLISH_RUN = "an English run"
# These go with the number of shots, or with an earlier stage's seed.
_FOLLOW_FROM_OTHERS = (_START, "English model", "shots questions", "shots pictures")


@dataclass(frozen=True)
class Trait:
    stage: str
    name: str = ""  # of a setting or an input

    @property
    def is_a_stage(self) -> bool:
        return not self.name

    @property
    def spans_languages(self) -> bool:
        """A sweep may give each language its own options, but not its own English model."""
        return self.name == _START


Traits = dict[Trait, tuple[str, str]]  # each in words, and by its id if it is an input


def own_stages(result: Result) -> list[Stage]:
    history = result.scores.history
    return [stage for stage in history if not made_english_model(stage)] or history


def formats(result: Result) -> Traits:
    """Version 1 recorded neither inputs nor defaults, so its runs are pooled with no others."""
    stages = _by_name(result).items()
    return {
        Trait(name, "format"): ("format version 1" * ("inputs" not in s), "") for name, s in stages
    }


def traits(result: Result) -> Traits:
    found = {}
    for number, (name, stage) in enumerate(_by_name(result).items()):
        found[Trait(name)] = (f"with {name}", "")
        for option, value in stage.get("settings", {}).items():
            found[Trait(name, option)] = (f"{option} {value}", "")
        for what, one in stage.get("inputs", {}).items():
            if what not in _FOLLOW_FROM_OTHERS or (what, number) == (_START, 0):
                shown = without_language(one["name"], stage["lang"])
                found[Trait(name, what)] = (f"{what} {shown}".strip(), one["id"])
            elif what.startswith("shots"):
                shots = f"{name}, {stage.get('n_shot')} shots"
                found[Trait(shots, what)] = (f"{what} {one['name']}".strip(), one["id"])
    return found


def flags(result: Result) -> list[str]:
    """What is said even where no other result differs."""
    stages = own_stages(result)
    later = [name for name in _by_name(result) if name != _ENGLISH_RUN][1:]
    by_shots = ["finetune"] * any(s["command"] == "finetune" and s.get("n_shot") for s in stages)
    return [
        *(f"with {name}" for name in later if name not in by_shots and _ENGLISH_RUN not in name),
        *(
            f"{stage['command']} kept its starting weights"
            for stage in stages
            if kept_its_start(stage)
        ),
        *[CHOSEN_ON_THESE] * result.scores.chosen_on_these,
    ]


def _by_name(result: Result) -> dict[str, Stage]:
    stages: dict[str, Stage] = {}
    for stage in result.scores.history:
        name = _ENGLISH_RUN if made_english_model(stage) else stage["command"]
        while name in stages:
            name += " again"
        stages[name] = stage
    return stages
