"""Whether the two shortcuts that change training cost accuracy, on the model of a finished demo."""

import tempfile
from pathlib import Path
from statistics import fmean
from typing import Any

import tyro

from benchmarks.commands import print_table, xmdetr
from xmdetr.demo.settings import data_flags, german_flags
from xmdetr.demo.text_models import write_multilingual_tokenizer
from xmdetr.files import read_json
from xmdetr.language.tokenizer import TextTokenizer

_ARMS = {
    "Both shortcuts (the default)": "",
    "A view for each question": "--questions_per_picture 1",
    "The whole vocabulary": "--full_vocabulary",
}
_TRAINING = "--recipe paper --lr 3e-3 --schedule linear --max_steps 400 --eval_every 0"
_UNUSED_TOKENS = 3000  # about 95% of the vocabulary, like XLM-R's for one language


def accuracy(demo: Path, tokenizer: Path, run: Path, *flags: object) -> float:
    world = demo / "world"
    inputs = (*german_flags(world), *data_flags(world), "--text_tokenizer_type", tokenizer)
    xmdetr("train", "--load", demo / "en", *inputs, *_TRAINING.split(), *flags, "--output_dir", run)
    xmdetr("evaluate", "--load", run, *data_flags(world), "--no_agreement")
    return read_json(run / "eval/de-test/results.json", dict[str, Any])["accuracy"]


def main(demo: Path, seeds: tuple[int, ...] = (1, 2, 3)) -> None:
    pieces = TextTokenizer(str(demo / "world/xlm-roberta")).backend.get_vocab()
    words = [piece[1:] for piece in pieces if piece.startswith("▁") and piece[1:]]
    rows = []
    with tempfile.TemporaryDirectory(dir=demo) as name:
        tokenizer = Path(name) / "tokenizer"
        write_multilingual_tokenizer(tokenizer, [*words, *map(str, range(_UNUSED_TOKENS))])
        for arm, flags in _ARMS.items():
            found = [
                accuracy(demo, tokenizer, Path(name, arm, str(s)), "--seed", s, *flags.split())
                for s in seeds
            ]
            rows.append((arm, f"{fmean(found):.1f}", ", ".join(f"{one:.1f}" for one in found)))
    print_table(("Training", "German accuracy", "By seed"), *rows)


if __name__ == "__main__":
    tyro.cli(main)
