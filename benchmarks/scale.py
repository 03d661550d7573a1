"""Start-up time and memory with an annotation file of GQA's size, and with a larger corpus."""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import cycle
from pathlib import Path

import psutil
import tyro
from msgspec.structs import replace

from benchmarks.commands import logged, print_table
from benchmarks.workload import Workload, mdetr_layout
from xmdetr.data.question_files import read_questions

_QUESTIONS, _PICTURES = 1_070_000, 82_000
_CORPUS_MB = 100


def write_annotations(workload: Workload) -> None:
    """Each picture's name is a link to one of a few photos."""
    models = list(read_questions(workload.data / "annotations/finetune_gqa_train_balanced.json"))
    photos = sorted((workload.data / "images").resolve().iterdir())
    (workload.folder / "images").mkdir()
    for number, photo in zip(range(_PICTURES), cycle(photos)):
        (workload.folder / f"images/{number}.jpg").symlink_to(photo)
    questions = (
        replace(model, picture=f"{number % _PICTURES}.jpg")
        for number, model in zip(range(_QUESTIONS), cycle(models))
    )
    (workload.folder / "train.json").write_text(json.dumps(mdetr_layout(questions, boxed=True)))


def write_corpus(workload: Workload, megabytes: int) -> Path:
    text = (workload.data / "text/de.txt").read_bytes() + b"\n"
    path = workload.folder / f"{megabytes}.txt"
    with path.open("wb") as file:
        while file.tell() < megabytes * 1e6:
            file.write(text)
    return path


def start(workload: Workload, corpus: Path, ranks: int, workers: int) -> tuple[str, str, str]:
    """Seconds until the first step is done, and the most private GB of a rank and of a worker."""
    folder = workload.folder
    run = Path(tempfile.mkdtemp(dir=folder))
    launcher = ["torch.distributed.run", "--standalone", f"--nproc_per_node={ranks}", "-m"]
    command = [
        *(sys.executable, "-m", *launcher * (ranks > 1), "xmdetr", "train", "--lang", "de"),
        *("--load", workload.english, *workload.tokenizer_flags, "--mlm_dir", corpus),
        *("--train_questions", folder / "train.json", "--vg_img_path", folder / "images"),
        *("--gqa_ann_path", workload.data / "annotations", "--cache_dir", folder / "cache"),
        *("--code_switch_path", workload.data / "dictionaries/en-de.txt", "--output_dir", run),
        *("--batch_size", 2, "--log_every", 1, "--num_workers", workers),
    ]
    started, first_step, peaks = time.perf_counter(), 0.0, [0.0, 0.0]
    with subprocess.Popen([str(part) for part in command]) as job:
        while (steps := len(logged(run)) if (run / "metrics.jsonl").exists() else 0) < 12:
            if job.poll() is not None:
                sys.exit("The run failed. Its message is above.")
            if steps:
                first_step = first_step or time.perf_counter() - started
                peaks = list(map(max, peaks, _private_gb(psutil.Process(job.pid), ranks)))
            time.sleep(0.5)
        job.terminate()
    return f"{first_step:.0f} s", f"{peaks[0]:.2f}", f"{peaks[1]:.2f}" if workers else ""


def _private_gb(job: psutil.Process, ranks: int) -> tuple[float, float]:
    def most(processes: list[psutil.Process]) -> float:
        sizes = [0]
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                sizes.append(process.memory_full_info().uss)
        return max(sizes) / 2**30

    trainers = job.children() if ranks > 1 else [job]
    return most(trainers), most([worker for one in trainers for worker in one.children()])


def main(out: Path, data: Path | None = None) -> None:
    """Without --data, inputs are drawn."""
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out) as scratch:
        workload = Workload(data, Path(scratch))
        write_annotations(workload)
        small, large = (write_corpus(workload, _CORPUS_MB * times) for times in (1, 10))
        cases = {
            "First start": (small, 1, 0),
            "Second start": (small, 1, 0),
            "10x the corpus": (large, 1, 0),
            "2 workers a stream": (small, 1, 2),
            "2 ranks, 1 worker a stream": (small, 2, 1),
        }
        rows = [(name, *start(workload, *case)) for name, case in cases.items()]
    print_table(("Case", "First step done", "Private GB, a rank", "Private GB, a worker"), *rows)


if __name__ == "__main__":
    tyro.cli(main)
