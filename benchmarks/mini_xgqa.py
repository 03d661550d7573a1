"""mini-xGQA: train on xGQA's English test questions, and score on its dev splits.

Finished runs are kept, so running a benchmark again only does what is missing.
"""

from dataclasses import dataclass
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any

import numpy as np

from benchmarks.commands import xmdetr
from xmdetr.data.question_files import read_questions
from xmdetr.data.records import Question
from xmdetr.evaluation.results import read_predictions
from xmdetr.evaluation.scores import Answers, interval, match_rate, true_answers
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

    def run(self, command: str, folder: Path, *flags: object, ranks: int = 1) -> Path:
        if not (folder / ("results.json" if command == "evaluate" else "pack")).exists():
            pictures, annotations = self.data / "images", self.data / "annotations"
            inputs = ("--vg_img_path", pictures, "--gqa_ann_path", annotations)
            took = xmdetr(command, *flags, *inputs, "--output_dir", folder, ranks=ranks)
            write_json(folder / "seconds.json", [round(took.seconds), round(took.core_seconds)])
        return folder

    def answers(
        self, model: Path | str, lang: str, file: Path | None = None, under: Path | None = None
    ) -> Answers:
        """To the language's dev questions, or to those of `file`."""
        asked = ("--questions", file) if file else ("--split", "dev", "--no_agreement")
        file = file or self.dev_file(lang)
        folder = (under or Path(model) / "eval") / f"{lang}-{file.stem}"
        self.run("evaluate", folder, "--load", model, "--lang", lang, *asked)
        return read_predictions(folder / "predictions.json", list(read_questions(file)))[0]

    def with_shuffled_photos(self) -> Path:
        entries = read_json(self.dev_file("en"), dict[str, dict[str, Any]])
        photos = sorted({entry["imageId"] for entry in entries.values()})
        Random(0).shuffle(photos)
        other = dict(zip(photos, photos[1:] + photos[:1], strict=True))
        path = self.out / "shuffled.json"
        write_json(path, {key: e | {"imageId": other[e["imageId"]]} for key, e in entries.items()})
        return path


def minutes(*folders: Path) -> str:
    """The mean of some runs."""
    times = [read_json(folder / "seconds.json", tuple[float, float]) for folder in folders]
    return "{:.1f} ({:.1f})".format(*np.mean(times, 0) / 60) if times else ""


@dataclass(frozen=True)
class Scale:
    """From the English model with wrong photos to it with the right ones.

    The languages' splits share their ids, pictures and answers.
    """

    questions: list[Question]
    english: Answers
    shuffled: Answers

    def accuracy(self, given: Answers) -> str:
        return f"{match_rate(self.questions, given, true_answers(self.questions)):.1f}"

    def summary(self, languages: list[Answers]) -> list[str]:
        """Mean accuracy with its interval, retention, retention above the floor, and agreement."""
        questions, true = self.questions, true_answers(self.questions)
        top, floor = (match_rate(questions, one, true) for one in (self.english, self.shuffled))
        mean = fmean(match_rate(questions, given, true) for given in languages)
        low, high = interval(*((questions, given, true) for given in languages))
        agreement = fmean(match_rate(questions, given, self.english) for given in languages)
        shares = (100 * mean / top, 100 * (mean - floor) / (top - floor), agreement)
        return [f"{mean:.1f} ({low:.1f} to {high:.1f})", *(f"{share:.0f}%" for share in shares)]
