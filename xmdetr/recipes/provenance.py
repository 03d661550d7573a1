"""What a pack remembers of the run that made it. It names files without their folders."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from xmdetr.data import locations
from xmdetr.data.sources import LICENCES, noted_licence
from xmdetr.files import PACKAGED
from xmdetr.options import ENGLISH, PUBLISHED_MDETR, TrainingOptions, TrainOptions
from xmdetr.recipes.train_inputs import corpus_source, question_files
from xmdetr.stored.history import Stage
from xmdetr.stored.identity import Input, names_of
from xmdetr.stored.run_config import RunConfig

_HEADLINE = ("lang", "seed", "name", "recipe", "n_shot")
_UNKNOWN = "Not recorded"


def stage_of(config: RunConfig, inputs: Mapping[str, Input]) -> Stage:
    """Every setting is there, since defaults change."""
    settings = config.settings()
    headline = {name: settings.pop(name) for name in _HEADLINE if name in settings}
    if config.extended_from:  # its schedule was not that of a run of its final length
        settings["extended_from"] = config.extended_from
    named = {what: {"id": one.id, "name": one.name} for what, one in inputs.items()}
    return {"command": config.command, **headline, "settings": settings, "inputs": named}


def data_used(options: TrainingOptions, models: list[str]) -> list[dict[str, str]]:
    given: Any = options
    used: list[tuple[str, str | Path]] = [("Pretrained model", name) for name in models]
    questions = list(getattr(options, "train_questions", ()))
    if isinstance(options, TrainOptions):
        questions = [file for file, _ in question_files(options)] * options.reads_questions
        if options.lang != ENGLISH and options.reads_questions:
            files = locations.dictionary_files(options.code_switch_path, options.lang)
            used += [("Dictionary", file) for file in files]
        if options.lang != ENGLISH and (options.mlm_share or options.mlm_dir):
            used.append(("Text", corpus_source(options)))
    used += [("Questions", file) for file in questions]
    if getattr(options, "n_shot", 0):
        used.append((f"Questions on {given.n_shot} pictures", "xGQA"))
    for name in ("contrastive_path", "captions"):
        if getattr(options, name, None):
            used.append(("Captions", getattr(options, name)))
    return [
        {"what": what, "name": names_of(source), "licence": _licence(str(source))}
        for what, source in used
    ]


def _licence(source: str) -> str:
    path = Path(source)
    if path.is_file() and path.resolve().parent == (PACKAGED / "dictionaries").resolve():
        return noted_licence(path) or "Apache-2.0; model-labelled"
    if source == PUBLISHED_MDETR or path.name.startswith("finetune_gqa_"):
        return LICENCES["MDETR"]
    return noted_licence(path) or LICENCES.get(
        next((name for name in LICENCES if "/" in name and name in source), path.name), _UNKNOWN
    )
