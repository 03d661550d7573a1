"""From a sweep to its tasks: one command each, and the task whose model it starts from."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from mdetr.errors import UserError
from xmdetr.cluster.resources import Resources
from xmdetr.cluster.sweep import Sweep
from xmdetr.data.locations import dictionary_files
from xmdetr.stored.manifest import manifest_at, source_id
from xmdetr.stored.results import own_split_name, read_results
from xmdetr.stored.run_config import is_run


@dataclass(frozen=True, eq=False)
class Task:
    name: str  # its folder, under the sweep's
    stage: str
    options: dict[str, Any]
    resources: Resources
    parent: "Task | None"
    switches: frozenset[str] = frozenset()

    @property
    def folder(self) -> Path:
        return Path(self.options["output_dir"])

    @property
    def product(self) -> Path:
        """Written last and whole, so the task is done once it exists."""
        return self.folder / ("results.json" if self.stage == "evaluate" else "pack")

    @property
    def is_outdated(self) -> bool:
        """Whether its product comes from a model that has since been replaced."""
        if self.stage == "evaluate":
            return bool((results := read_results(self.folder)) and results.is_stale)
        own, start = manifest_at(self.folder), Path(self.options.get("load", self.folder))
        if own is None or "load" not in self.options or not is_run(start):
            return False
        return not ((parent := manifest_at(start)) and parent.history == own.history[:-1])

    def file_ids(self) -> dict[str, list[str | None]]:
        """Of the single files that its options name."""
        named = {k: v if isinstance(v, list) else [v] for k, v in self.options.items()}
        if self.stage == "train":
            given = map(Path, named.get("code_switch_path", ()))
            named["code_switch_path"] = dictionary_files(given, self.options.get("lang", ""))
        return {
            name: [source_id(Path(value)) for value in values]
            for name, values in named.items()
            if all(isinstance(value, str | Path) and os.path.isfile(value) for value in values)  # noqa: PTH113 (any text)
        }

    @property
    def arguments(self) -> list[str]:
        words = [self.stage]
        # Not one of `options`, whose change would mark the runs of an earlier submit as outdated.
        on_gpu = {"device": "cuda"} if self.resources.gpus else {}
        for name, value in (on_gpu | self.options).items():
            if value is True:
                words.append(f"--{name}")
            elif value is False:
                words += [] if name in self.switches else [f"--no_{name}"]
            else:
                words += [f"--{name}", *map(str, value if isinstance(value, list) else [value])]
        return words


def plan(sweep: Sweep) -> list[Task]:
    """Each task comes after its parent."""
    pairs = product(sweep.seeds, sweep.languages)
    tasks = [task for seed, lang in pairs for task in _tasks_of(sweep, seed, lang)]
    if not tasks:
        raise UserError(f"{sweep.path}: no language has captions. Give one a contrastive_path.")
    return tasks


def _tasks_of(sweep: Sweep, seed: int, lang: str) -> Iterator[Task]:
    values = {"data": sweep.data, "lang": lang, "seed": str(seed)}

    def task(stage: str, name: str, parent: Task | None, **own: Any) -> Task:
        options = {key: _filled(value, values) for key, value in sweep.options[stage, lang].items()}
        options |= {"lang": lang, "seed": seed, **own, "output_dir": str(sweep.output_dir / name)}
        if parent:
            options["load"] = str(parent.folder)
        return Task(name, stage, options, sweep.resources[stage], parent, sweep.switches)

    runs: list[Task] = []
    newest = None
    has_captions = "contrastive_path" in sweep.options["contrastive", lang]
    for stage in ("train", "contrastive") if has_captions else ("train",):
        if stage in sweep.stages:
            runs.append(newest := task(stage, f"seed-{seed}/{stage}/{lang}", newest))
    for size in sweep.shots if "finetune" in sweep.stages else []:
        runs.append(task("finetune", f"seed-{seed}/finetune-{size}/{lang}", newest, n_shot=size))
    yield from runs
    if "evaluate" in sweep.stages:
        scoring = sweep.options["evaluate", lang]
        questions = own_split_name(Path(_filled(scoring.get("questions", ""), values)))
        label = f"{lang}-{questions or scoring.get('split', 'test')}"
        yield from (task("evaluate", f"{run.name}/eval/{label}", run) for run in runs)
        if not runs:
            yield task("evaluate", f"seed-{seed}/eval/{label}", None)


def _filled(value: Any, values: dict[str, str]) -> Any:
    if isinstance(value, list | tuple):
        return [_filled(one, values) for one in value]
    if isinstance(value, str):
        return re.sub(r"\{(data|lang|seed)\}", lambda found: values[found[1]], value)
    return value
