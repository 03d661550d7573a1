"""`make baselines`: train each comparison model on mini-xGQA, and score it."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import tyro

from benchmarks.commands import print_table, xmdetr
from benchmarks.mini_xgqa import MiniXgqa, minutes
from xmdetr.constants import ENGLISH, BaselineName
from xmdetr.data.question_files import read_questions
from xmdetr.data.sources import XGQA_LANGUAGES
from xmdetr.evaluation.scores import match_rate, true_answers
from xmdetr.files import read_json

_ALL = "--batch_size 32 --max_seq_length 32 --top_answers 500 --warmup_steps 30 --eval_every 0"
_LAYERS = "--hidden_dim 128 --nheads 4 --grid 3 --dropout 0 --lr 1e-3 --max_steps 600"
_RECURRENT = "--hidden_dim 128 --grid 4 --lr 4e-3 --max_steps 900"
_SMALL: dict[BaselineName, str] = {
    "visualbert": "--backbone google/vit-base-patch16-224 --grid 2 --layers 3 --dropout 0 "
    "--lr 3e-4 --max_steps 250 --caption_steps 5",
    "late-fusion": "--hidden_dim 512 --lr 1e-3 --max_steps 900",
    "cross-attention": _LAYERS,
    "transformer": f"{_LAYERS} --layers 2",
    "lstm": _RECURRENT,
    "stacked-attention": _RECURRENT,
    "top-down": _RECURRENT,
}


@dataclass(frozen=True)
class Baselines(MiniXgqa):
    names: tuple[BaselineName, ...] = get_args(BaselineName)

    def train(self, name: BaselineName, lang: str, questions: Path, folder: Path) -> Path:
        flags: list[object] = ["--lang", lang, "--train_questions", questions]
        if name == "visualbert":
            flags += ["--captions", self.data / "multi30k/contrastive_de.json"]
        return self.run("baseline", folder, name, *flags, *f"{_ALL} {_SMALL[name]}".split())

    def in_german(self) -> Path:
        file = self.out / "translate-train/de.json"
        if not file.exists():
            model = ("--model", "google-t5/t5-small", "--lang", "de")
            xmdetr("translate", *model, "--questions", self.training_file, "--output", file)
        return file

    def accuracy(self, model: Path, lang: str, file: Path | None = None) -> str:
        questions = list(read_questions(self.dev_file(lang)))
        return (
            f"{match_rate(questions, self.answers(model, lang, file), true_answers(questions)):.1f}"
        )

    def row(self, name: BaselineName) -> tuple[str, ...]:
        model = self.train(name, ENGLISH, self.training_file, self.out / name)
        everywhere = ("--load", model, "--lang", "all", "--split", "dev")
        folder = self.run("evaluate", model / "eval/all-dev", *everywhere)
        for file in ("results.json", "predictions.json"):
            shutil.copy(folder / ENGLISH / file, model)
        found = read_json(folder / "results.json", dict[str, Any])["languages"]
        german = self.train(name, "de", self.in_german(), self.out / "translate-train" / name)
        return (
            name,
            *(f"{found[lang]['accuracy']:.1f}" for lang in XGQA_LANGUAGES),
            self.accuracy(german, "de"),
            self.accuracy(model, ENGLISH, self.with_shuffled_photos()),
            minutes(model),
        )


def main(baselines: Baselines) -> None:
    rows = [baselines.row(name) for name in baselines.names]
    others = ("de, translate-train", "en, shuffled photos", "Minutes (of cores)")
    print_table(("Model", *XGQA_LANGUAGES, *others), *rows)


if __name__ == "__main__":
    main(tyro.cli(Baselines))
