"""Every stage of the pipeline, through the real commands, on drawn scenes."""

import shlex
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any

from mdetr.errors import UserError
from xmdetr.data.question_files import read_questions
from xmdetr.demo.settings import data_flags, english_flags, german_flags
from xmdetr.demo.world import SHOTS, write_world
from xmdetr.files import read_json
from xmdetr.markup import plain_table
from xmdetr.stored.ownership import require_ours

_SCHEDULE = "--no_augment --schedule linear --warmup_steps 50 --gradient_accumulation 1"
_ENGLISH = f"{_SCHEDULE} --lr 1e-3 --max_steps 1200 --batch_size 64 --dropout 0 --eval_every 400"
_GERMAN = f"{_SCHEDULE} --lr 3e-3 --max_steps 800 --batch_size 16 --eval_every 200"


def run_stages(root: Path) -> None:
    world, started = root / "world", time.monotonic()
    require_ours(world, lambda folder: (folder / "images/scene0.jpg").exists(), "--output_dir")
    print(f"Drawing scenes in {world}", flush=True)
    write_world(world, num_training=3000, num_held_out=200)

    def run(command: str, name: str, *flags: object, ranks: int = 1) -> Path:
        _launch(
            [command, *map(str, flags), *data_flags(world), "--output_dir", str(root / name)], ranks
        )
        return root / name

    def accuracy(model: Path, lang: str) -> float:
        folder = run("evaluate", f"eval/{model.name}-on-{lang}", "--load", model, "--lang", lang)
        return read_json(folder / "results.json", dict[str, Any])["accuracy"]

    english = run("train", "en", *english_flags(world), *_ENGLISH.split())
    german = run("train", "de", "--load", english, *german_flags(world), *_GERMAN.split(), ranks=2)
    captions = ("--contrastive_path", world / "captions.json", "--epochs", 5)
    captioned = run("contrastive", "de-contrastive", "--load", german, "--lang", "de", *captions)
    shots = ("--n_shot", SHOTS, "--epochs", 4, "--no_augment")
    finetuned = run("finetune", "de-few-shot", "--load", captioned, "--lang", "de", *shots)
    rows: dict[str, list[float | None]] = {
        "Guessing, from the kind of question": [_best_guess(world)] * 2,
        "The English model": [accuracy(english, "en"), accuracy(english, "de")],
        "train: a dictionary and German text": [accuracy(german, "en"), accuracy(german, "de")],
        "contrastive: bilingual captions": [None, accuracy(captioned, "de")],
        f"finetune: questions on {SHOTS} scenes": [None, accuracy(finetuned, "de")],
    }
    cells = [(k, *("" if s is None else f"{s:5.1f}%" for s in v)) for k, v in rows.items()]
    print(
        f"\n{plain_table([('Accuracy on scenes never trained on', 'English', 'German'), *cells])}"
    )
    print(f"\nDone in {time.monotonic() - started:.0f} s. The runs are in {root}.")


def _launch(arguments: list[str], ranks: int) -> None:
    torchrun = ["--standalone", f"--nproc_per_node={ranks}", "-m"] if ranks > 1 else []
    shown = ["torchrun", *torchrun] if torchrun else []
    print(f"\n$ {shlex.join([*shown, 'xmdetr', *arguments])}", flush=True)
    launcher = ["torch.distributed.run", *torchrun] if torchrun else []
    # On the CPU, since two ranks cannot share the single GPU that most machines have.
    command = [sys.executable, "-m", *launcher, "xmdetr", *arguments, "--device", "cpu"]
    if subprocess.run(command, check=False).returncode:
        raise UserError(f"The demo stopped at `xmdetr {arguments[0]}`. Its message is above.")


def _best_guess(world: Path) -> float:
    """The accuracy of always giving each kind of question its commonest answer."""
    questions = read_questions(world / "annotations/fewshot/en/test.json")
    counts = Counter((question.semantic, question.answer) for question in questions)
    commonest = {kind: count for (kind, _), count in reversed(counts.most_common())}
    return 100 * sum(commonest.values()) / counts.total()
