"""mini-xGQA: train a small English model, adapt it, and score it on xGQA's dev splits.

Finished runs are kept, so running it again only does what is missing.
"""

from dataclasses import dataclass
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any

import tyro

from benchmarks.commands import print_table, xmdetr
from xmdetr.data.question_files import read_questions
from xmdetr.data.records import Question
from xmdetr.evaluation.results import read_predictions
from xmdetr.evaluation.scores import Answers, central_95, match_rate, resampled_rates, true_answers
from xmdetr.files import read_json, write_json
from xmdetr.options import Recipe

_BATCH = "--batch_size 32 --gradient_accumulation 1"
_CACHED = "--no_augment --questions_per_picture 1"
_ENGLISH = (
    "--backbone timm_tf_efficientnet_b0.ns_jft_in1k --picture_size 224 --unified_qa_head "
    "--enc_layers 2 --dec_layers 1 --dim_feedforward 512 --num_queries 10 --dropout 0 --lr 4e-4 "
    f"--warmup_steps 100 --schedule linear --max_steps 1700 --eval_every 0 {_BATCH} {_CACHED}"
)


@dataclass(frozen=True)
class Transfer:
    data: Path
    out: Path
    langs: tuple[str, ...]
    recipe: Recipe = "bridge"
    # Steps for each language.
    steps: int = 100
    # Use the MUSE-based dictionaries in --data, and not the packaged ones.
    muse: bool = False
    # Further flags for `train`, in one string.
    flags: str = "--qa_share 0"
    # The runs go to OUT/NAME/<lang> and not OUT/<lang>, so that several settings share OUT/en.
    name: str = ""

    def run(self, command: str, folder: Path, *flags: object) -> None:
        if not any((folder / done).exists() for done in ("pack", "results.json")):
            pictures, annotations = self.data / "images", self.data / "annotations"
            inputs = ("--vg_img_path", pictures, "--gqa_ann_path", annotations)
            seconds = xmdetr(command, *flags, *inputs, "--output_dir", folder).seconds
            write_json(folder / "seconds.json", round(seconds))

    def train(self, lang: str, folder: Path, *flags: object) -> None:
        questions = ("--train_questions", self.data / "gqa/english_9666.json")
        self.run("train", folder, "--lang", lang, *questions, *flags)

    def adapt(self, lang: str) -> Path:
        folder = self.out / self.name / lang
        start = ("--load", self.out / "en", "--recipe", self.recipe, "--max_steps", self.steps)
        dictionary = ("--code_switch_path", self.data / f"dictionaries/en-{lang}.txt") * self.muse
        text = ("--mlm_dir", self.data / f"text/{lang}.txt")
        pictures = "" if "--qa_share 0" in self.flags else _CACHED
        flags = f"{_BATCH} {pictures} --eval_every 0 {self.flags}".split()
        self.train(lang, folder, *start, *dictionary, *text, *flags)
        return folder

    def dev_file(self, lang: str) -> Path:
        return self.data / "annotations/fewshot" / lang / "dev.json"

    def answers(self, model: Path, label: str, file: Path) -> Answers:
        folder = model / "eval" / label
        self.run("evaluate", folder, "--load", model, "--questions", file)
        return read_predictions(folder / "predictions.json", list(read_questions(file)))[0]

    def with_shuffled_photos(self) -> Path:
        entries = read_json(self.dev_file("en"), dict[str, dict[str, Any]])
        photos = sorted({entry["imageId"] for entry in entries.values()})
        Random(0).shuffle(photos)
        other = dict(zip(photos, photos[1:] + photos[:1], strict=True))
        path = self.out / "en/shuffled.json"
        write_json(path, {key: e | {"imageId": other[e["imageId"]]} for key, e in entries.items()})
        return path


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


def main(transfer: Transfer) -> None:
    def minutes(folder: Path) -> str:
        return f"{read_json(folder / 'seconds.json', float) / 60:.1f}"

    source, file = transfer.out / "en", transfer.dev_file("en")
    transfer.train("en", source, *_ENGLISH.split())
    questions, english = list(read_questions(file)), transfer.answers(source, "dev", file)
    shuffled = transfer.answers(source, "shuffled", transfer.with_shuffled_photos())
    rows = [
        ("en", scores(questions, english, [english])[0], "", "", minutes(source)),
        ("en, shuffled photos", *scores(questions, english, [shuffled]), ""),
    ]
    languages = []
    for lang in transfer.langs:
        folder = transfer.adapt(lang)
        languages.append(transfer.answers(folder, "dev", transfer.dev_file(lang)))
        rows.append((lang, *scores(questions, english, languages[-1:]), minutes(folder)))
    rows.append((f"Mean of {len(languages)}", *scores(questions, english, languages), ""))
    print_table(("Language", "Accuracy", "Retention", "Agreement", "Minutes"), *rows)


if __name__ == "__main__":
    main(tyro.cli(Transfer))
