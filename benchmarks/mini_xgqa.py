"""mini-xGQA: train on xGQA's English test questions, and score on its dev splits.

Finished runs are kept, so running a benchmark again only does what is missing.
"""

from dataclasses import dataclass
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any

from benchmarks.commands import xmdetr
from xmdetr.data.question_files import read_questions
from xmdetr.data.records import Question
from xmdetr.evaluation.results import read_predictions
from xmdetr.evaluation.scores import Answers, central_95, match_rate, resampled_rates, true_answers
from xmdetr.files import read_json, write_json


@dataclass(frozen=True)
class MiniXgqa:
    data: Path
    out: Path

    @property
    def training_file(self) -> Path:
        return self.data / "gqa/english_9666.json"

    def dev_file(self, lang: str) -> Path:
        return self.data / "annotations/fewshot" / lang / "dev.json"

    def run(self, command: str, folder: Path, *flags: object) -> Path:
        if not (folder / ("results.json" if command == "evaluate" else "pack")).exists():
            pictures, annotations = self.data / "images", self.data / "annotations"
            inputs = ("--vg_img_path", pictures, "--gqa_ann_path", annotations)
            took = xmdetr(command, *flags, *inputs, "--output_dir", folder)
            write_json(folder / "seconds.json", [round(took.seconds), round(took.core_seconds)])
        return folder

    def answers(self, model: Path, lang: str, file: Path | None = None) -> Answers:
        """To the language's dev questions, or to those of `file`."""
        file = file or self.dev_file(lang)
        flags = ("--load", model, "--lang", lang, "--questions", file)
        folder = self.run("evaluate", model / "eval" / f"{lang}-{file.stem}", *flags)
        return read_predictions(folder / "predictions.json", list(read_questions(file)))[0]

    def with_shuffled_photos(self) -> Path:
        entries = read_json(self.dev_file("en"), dict[str, dict[str, Any]])
        photos = sorted({entry["imageId"] for entry in entries.values()})
        Random(0).shuffle(photos)
        other = dict(zip(photos, photos[1:] + photos[:1], strict=True))
        path = self.out / "shuffled.json"
        write_json(path, {key: e | {"imageId": other[e["imageId"]]} for key, e in entries.items()})
        return path


def minutes(folder: Path) -> str:
    elapsed, on_cores = read_json(folder / "seconds.json", tuple[float, float])
    return f"{elapsed / 60:.1f} ({on_cores / 60:.1f})"


def scores(questions: list[Question], english: Answers, languages: list[Answers]) -> list[str]:
    """Mean accuracy, retention and agreement. The splits share their ids, pictures and answers."""
    true, count = true_answers(questions), len(languages)
    sets = [(questions, given, wanted) for wanted in (true, english) for given in languages]
    sets.append((questions, english, true))
    found, drawn = [match_rate(*one) for one in sets], resampled_rates(*sets)
    accuracy, accuracies = fmean(found[:count]), drawn[:, :count].mean(1)
    figures = (
        (accuracy, accuracies),
        (100 * accuracy / found[-1], 100 * accuracies / drawn[:, -1]),
        (fmean(found[count:-1]), drawn[:, count:-1].mean(1)),
    )
    return ["{:.1f} ({:.1f} to {:.1f})".format(value, *central_95(d)) for value, d in figures]
