"""`make transfer`: teach BLIP each language, and score it on xGQA's dev split beside its floors."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tyro

from benchmarks.commands import print_table
from benchmarks.gloss import Gloss
from benchmarks.mini_xgqa import MiniXgqa, Scale, minutes
from xmdetr.constants import ENGLISH
from xmdetr.data.locations import dictionary_files
from xmdetr.data.question_files import read_questions
from xmdetr.evaluation.scores import Answers
from xmdetr.files import read_json, write_json

BLIP = "Salesforce/blip-vqa-base"
# These two are made for 100,000 steps. Here they get as long as a bridge takes.
_EQUAL_TIME = "--gradient_accumulation 1 --eval_every 0 --max_steps 165"
_FLAGS = {"default": _EQUAL_TIME, "paper": _EQUAL_TIME}


@dataclass(frozen=True)
class Transfer(MiniXgqa):
    langs: tuple[str, ...]
    recipes: tuple[str, ...] = ("restate",)
    # The English model. restate's is always BLIP.
    model: str = BLIP
    # Use the MUSE-based dictionaries in --data, and not the packaged ones.
    muse: bool = False
    # Further flags for `train`, in one string.
    flags: str = ""
    # With those two, the runs go to OUT/NAME/<recipe>/<lang>.
    name: str = ""
    # Also finetune on the questions about so many pictures.
    shots: tuple[int, ...] = ()
    # Also score these finished packs in every language, such as xmdetr:multilingual.
    packs: tuple[str, ...] = ()
    # Also score each pack on the English questions.
    english: bool = False
    # Also score the gloss and the untranslated questions.
    floors: bool = True

    @property
    def unlabelled_file(self) -> Path:
        return self.data / "gqa/train_questions.txt"

    def dictionary(self, lang: str) -> Path:
        given = [self.data / f"dictionaries/en-{lang}.txt"] if self.muse else []
        return dictionary_files(given, lang)[0]

    def untrained(self, lang: str, file: Path | None = None) -> Answers:
        return self.answers(self.model, lang, file, self.out / self.name / "untrained")

    def glossed(self, lang: str) -> Answers:
        gloss = Gloss(self.dictionary(lang), (q.text for q in read_questions(self.training_file)))
        entries = read_json(self.dev_file(lang), dict[str, dict[str, Any]])
        file = self.out / self.name / "untrained" / lang / "gloss.json"
        write_json(file, {k: e | {"question": gloss(e["question"])} for k, e in entries.items()})
        return self.untrained(lang, file)

    def adapt(self, recipe: str, lang: str) -> Path:
        flags, restates = ["--lang", lang, "--recipe", recipe], recipe == "restate"
        questions = self.unlabelled_file if restates else self.training_file
        paths: list[object] = ["--train_questions", questions]
        paths += ["--code_switch_path", self.dictionary(lang)] * self.muse
        if not restates:
            text = ["--mlm_dir", self.data / f"text/{lang}.txt"]
            paths += ["--load", self.model, *text * (recipe != "bridge" or self.muse)]
        flags += f"{_FLAGS.get(recipe, '')} {self.flags}".split()
        return self.run("train", self.out / self.name / recipe / lang, *flags, *paths, ranks=2)

    def finetune(self, pack: Path, lang: str, shots: int) -> Path:
        """It keeps its last epoch: choosing one on dev would flatter the score on dev."""
        flags = ("--load", pack, "--lang", lang, "--n_shot", shots, "--eval_every", 0)
        return self.run("finetune", pack.parent / f"{shots}-shot" / lang, *flags)

    def arms(self) -> Iterator[tuple[str, list[Answers], list[Path]]]:
        """A name, the answers in each language, and the runs that they took."""
        for pack in self.packs:
            name = Path(pack).name
            under = self.out / "scores" / name.replace(":", "-")
            yield name, [self.answers(pack, lang, under=under) for lang in self.langs], []
        for recipe in self.recipes:
            packs = {lang: self.adapt(recipe, lang) for lang in self.langs}
            yield f"{recipe}", [self.answers(p, x) for x, p in packs.items()], [*packs.values()]
            for shots in self.shots:
                tuned = {lang: self.finetune(pack, lang, shots) for lang, pack in packs.items()}
                answers = [self.answers(pack, lang) for lang, pack in tuned.items()]
                yield f"{recipe}, {shots}-shot", answers, [*tuned.values()]
            if self.english:
                yield (
                    f"{recipe}, in English",
                    [self.answers(p, ENGLISH) for p in packs.values()],
                    [],
                )
        if self.floors:
            yield "Gloss, no training", [self.glossed(lang) for lang in self.langs], []
            yield "The raw question", [self.untrained(lang) for lang in self.langs], []


def main(transfer: Transfer) -> list[tuple[object, ...]]:
    arms = list(transfer.arms())
    english = transfer.untrained(ENGLISH)
    shuffled = transfer.untrained(ENGLISH, transfer.with_shuffled_photos())
    scale = Scale(list(read_questions(transfer.dev_file(ENGLISH))), english, shuffled)
    blank = [""] * len(transfer.langs)
    rows: list[tuple[object, ...]] = [
        (
            "",
            *transfer.langs,
            "Mean",
            "Retention",
            "Above shuffled",
            "Agreement",
            "Minutes (of cores)",
        ),
        ("English", *blank, *scale.summary([english]), ""),
        ("English, shuffled photos", *blank, *scale.summary([shuffled]), ""),
        *(
            (name, *map(scale.accuracy, answers), *scale.summary(answers), minutes(*runs))
            for name, answers, runs in arms
        ),
    ]
    print_table(*rows)
    return rows


if __name__ == "__main__":
    main(tyro.cli(Transfer))
