"""`make transfer`: train a small English model, adapt it, and score it on mini-xGQA."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import tyro

from benchmarks.commands import print_table
from benchmarks.mini_xgqa import MiniXgqa, minutes, scores
from xmdetr.data.question_files import read_questions
from xmdetr.options import ENGLISH, Recipe

_BATCH = "--batch_size 32 --gradient_accumulation 1 --eval_every 0"
_CACHED = "--no_augment --questions_per_picture 1"
_SETTINGS: dict[Recipe, tuple[int, str]] = {
    "bridge": (
        700,
        "--batch_size 16 --qa_share 0 --lr 2.5e-3 --warmup_steps 5 --reduction_factor 8 "
        "--reorder_rate 0.5",
    ),
    "default": (100, "--batch_size 16"),
    "paper": (70, ""),
}
_FEW_SHOT = "--epochs 3 --lr 3e-5 --schedule linear --no_augment"
_ENGLISH = (
    "--backbone timm_tf_efficientnet_b0.ns_jft_in1k --picture_size 224 --unified_qa_head "
    "--hidden_dim 128 --nheads 4 --dim_feedforward 256 --enc_layers 2 --dec_layers 1 "
    "--num_queries 10 --lr 7e-4 --weight_decay 0.05 --warmup_steps 100 --schedule linear "
    f"--max_steps 2400 --questions_per_picture 1 {_BATCH}"
)


@dataclass(frozen=True)
class Transfer(MiniXgqa):
    langs: tuple[str, ...]
    recipe: Recipe = "bridge"
    # Steps for each language. Default: 700 for bridge; for the others, about equal time.
    steps: int | None = None
    # Use the MUSE-based dictionaries in --data, and not the packaged ones.
    muse: bool = False
    # Further flags for `train`, in one string.
    flags: str = ""
    # The runs go to OUT/NAME/<lang> and not OUT/<lang>, so that several settings share OUT/en.
    name: str = ""
    # Also finetune on the questions about so many pictures.
    shots: tuple[int, ...] = ()
    # Also score each pack on the English questions.
    english: bool = False

    def train(self, lang: str, folder: Path, *flags: object) -> Path:
        questions = ("--train_questions", self.training_file)
        return self.run("train", folder, "--lang", lang, *questions, *flags)

    def adapt(self, lang: str) -> Path:
        steps, usual = _SETTINGS[self.recipe]
        start = (
            "--load",
            self.out / ENGLISH,
            "--recipe",
            self.recipe,
            "--max_steps",
            self.steps or steps,
        )
        dictionary = ("--code_switch_path", self.data / f"dictionaries/en-{lang}.txt") * self.muse
        text = ("--mlm_dir", self.data / f"text/{lang}.txt")
        flags = f"{_BATCH} {usual} {self.flags}".split()
        shares = [float(value) for name, value in pairwise(flags) if name == "--qa_share"]
        flags += _CACHED.split() if not shares or shares[-1] else []
        return self.train(lang, self.out / self.name / lang, *start, *dictionary, *text, *flags)

    def finetune(self, pack: Path, lang: str, shots: int) -> Path:
        """It keeps its last epoch: choosing one on dev would flatter the score on dev."""
        flags = ("--load", pack, "--lang", lang, "--n_shot", shots, "--eval_every", 0)
        folder = self.out / self.name / f"{shots}-shot" / lang
        return self.run("finetune", folder, *flags, *_FEW_SHOT.split())


def main(transfer: Transfer) -> None:
    source = transfer.train(ENGLISH, transfer.out / ENGLISH, *_ENGLISH.split())
    questions = list(read_questions(transfer.dev_file(ENGLISH)))
    english = transfer.answers(source, ENGLISH)
    shuffled = transfer.answers(source, ENGLISH, transfer.with_shuffled_photos())
    rows = [
        ("en", scores(questions, english, [english])[0], "", "", minutes(source)),
        ("en, shuffled photos", *scores(questions, english, [shuffled]), ""),
    ]
    packs, languages = {}, []
    for lang in transfer.langs:
        packs[lang] = transfer.adapt(lang)
        languages.append(transfer.answers(packs[lang], lang))
        rows.append((lang, *scores(questions, english, languages[-1:]), minutes(packs[lang])))
    rows.append((f"Mean of {len(languages)}", *scores(questions, english, languages), ""))
    for shots in transfer.shots:
        tuned = [transfer.answers(transfer.finetune(p, x, shots), x) for x, p in packs.items()]
        rows.append((f"Mean, {shots}-shot", *scores(questions, english, tuned), ""))
    for lang, pack in packs.items() if transfer.english else ():
        asked_in_english = [transfer.answers(pack, ENGLISH)]
        rows.append((f"{lang} pack, in English", *scores(questions, english, asked_in_english), ""))
    print_table(("Language", "Accuracy", "Retention", "Agreement", "Minutes (of cores)"), *rows)


if __name__ == "__main__":
    main(tyro.cli(Transfer))
