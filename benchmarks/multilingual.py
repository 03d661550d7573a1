"""`make multilingual`: train the pack that ships, score it, and put it in the package."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import tyro

from benchmarks.transfer import Transfer, main
from xmdetr.constants import SHIPPED_PACK, SHIPPED_PREFIX
from xmdetr.data.sources import XGQA_LANGUAGES, licence_file
from xmdetr.files import PACKAGED, remove
from xmdetr.markup import markdown_table
from xmdetr.vqa.card import CARD

# The first stage goes without these, so it shows what a language with no dictionary gets.
_ADDED = ("pt", "ru")
_FIRST = ("de", "id", "bn", "ko", "zh", "es", "fr", "ar", "hi", "ja", "tr", "vi", "sw")
_STEPS = 1400
_CREDIT = "GQA's training questions (Hudson and Manning, 2019); that copy states no licence"
_FLOORS = """
Those are with `Salesforce/blip-vqa-base`, within GQA's answer list. Beside their floors:

{table}

docs/transfer.md in xMDETR's repository adds the floor of a word-by-word gloss. No xGQA question or
label was trained on, or used to choose the weights.
"""


@dataclass(frozen=True)
class Multilingual:
    data: Path
    out: Path


def build(options: Multilingual) -> None:
    data, out = options.data, options.out
    reach, run, questions = (
        out / name for name in ("without-pt-ru", "multilingual", "train_questions.txt")
    )
    transfer = Transfer(data, out, XGQA_LANGUAGES[1:], (), packs=(str(run),), floors=False)
    out.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(transfer.unlabelled_file, questions)
    licence_file(questions).write_text(_CREDIT, "utf-8")
    flags = ("--recipe", "restate", "--train_questions", questions, "--precision", "fp32")
    transfer.run("train", reach, *flags, "--lang", *_FIRST, "--max_steps", _STEPS, ranks=2)
    transfer.run("train", run, *flags, "--lang", *_ADDED, "--load", reach, ranks=2)
    rows = main(transfer)
    main(replace(transfer, langs=_ADDED, packs=(str(reach),)))
    shipped = PACKAGED / SHIPPED_PACK.removeprefix(SHIPPED_PREFIX)
    remove(shipped)
    card = shutil.copytree(run / "pack", shipped) / CARD
    table = markdown_table([row[:-1] for row in rows])
    text = card.read_text("utf-8").replace("THIS_PACK", SHIPPED_PACK)
    card.write_text(text + _FLOORS.format(table=table), "utf-8")


if __name__ == "__main__":
    build(tyro.cli(Multilingual))
