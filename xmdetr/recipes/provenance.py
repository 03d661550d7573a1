"""What a pack remembers of the run that made it. It names files without their folders."""

from dataclasses import fields
from pathlib import Path
from typing import Any

from xmdetr.data import locations
from xmdetr.data.sources import LICENCES, noted_licence
from xmdetr.engine.run_folder import MAY_CHANGE
from xmdetr.files import PACKAGED
from xmdetr.options import ENGLISH, PUBLISHED_MDETR, TrainingOptions, TrainOptions
from xmdetr.recipes.train_inputs import corpus_source, question_files

_NO_SETTINGS = {"lang", "seed", "n_shot", "recipe", "name", "load", "vg_img_path", "gqa_ann_path"}
_UNKNOWN = "Not recorded"


def settings(options: TrainingOptions) -> dict[str, str]:
    """What tells methods apart, so that a report pools only runs that differ in their seed."""

    def shown(value: object) -> str:
        if isinstance(value, tuple):
            return " ".join(map(shown, value))
        is_name = isinstance(value, Path | str)
        return (
            locations.without_language(Path(str(value)).name, options.lang)
            if is_name
            else str(value)
        )

    return {
        option.name: shown(value)
        for option in fields(options)
        if option.name not in _NO_SETTINGS | MAY_CHANGE
        and (value := getattr(options, option.name)) != option.default
    }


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
        {"what": what, "name": Path(source).name, "licence": _licence(str(source))}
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
