"""The real commands at full size, beside the yardstick."""

import json
import tempfile
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Literal, get_args

import torch
import tyro

from benchmarks.commands import Measured, print_table, python, samples_per_second, xmdetr
from benchmarks.workload import CAPTIONS, Workload
from xmdetr.data.question_files import read_questions
from xmdetr.engine.hardware import choose_hardware
from xmdetr.files import write_json

Part = Literal["qa", "mlm", "evaluate", "finetune", "contrastive", "python"]

_SHOTS, _DEV_QUESTIONS, _EPOCHS = 1490, 1422, 10
_DEV = "fewshot/de/dev.json"
_ON_GPU = torch.cuda.is_available()
_WARM_UP, _STEPS = (20, 120) if _ON_GPU else (1, 7)


@dataclass(frozen=True)
class Figure:
    job: str
    speed: str
    peak_gb: float
    seconds: float = 0  # for the work below
    work: tuple[tuple[str, int], ...] = ()  # samples by the yardstick's job


class Bench:
    def __init__(self, workload: Workload) -> None:
        self._workload, self._folder = workload, workload.folder
        self._seconds_a_question: list[float] = []  # with an empty and with a full cache

    def qa(self) -> list[Figure]:
        questions, _ = self._workload.questions("finetune_gqa_train_balanced.json", 300, boxed=True)
        dictionary = self._workload.data / "dictionaries/en-de.txt"
        inputs = ("--train_questions", questions, "--code_switch_path", dictionary)
        return [self._stream("qa", "train, QA stream", *inputs, "--mlm_share", 0)]

    def mlm(self) -> list[Figure]:
        text = ("--mlm_dir", self._workload.long_lines())
        return [self._stream("mlm", "train, MLM stream", *text, "--qa_share", 0)]

    def evaluate(self) -> list[Figure]:
        figures, self._seconds_a_question = [], []
        for state, num_pictures in (("empty cache", 40), ("cached pictures", 12)):
            file, count = self._workload.questions(_DEV, num_pictures)
            run = self._run("evaluate", "evaluate", "--load", self._pack(), "--questions", file)
            job = f"evaluate, {count:,} questions, {state}"
            figures.append(_figure(job, run, count, run.seconds, "evaluate"))
            self._seconds_a_question.append(run.seconds / count)
        return figures

    def finetune(self) -> list[Figure]:
        """Times all epochs on a few pictures. Each validation counts as a whole `evaluate`."""
        if not self._seconds_a_question:
            self.evaluate()
        empty, full = self._seconds_a_question
        shots, _ = self._workload.questions("fewshot/de/train_48.json", 48 if _ON_GPU else 2)
        inputs = ("--load", self._pack(), "--train_questions", shots, "--eval_every", 0)
        run = self._train("finetune", "finetune", *inputs, "--epochs", _EPOCHS)
        training = _EPOCHS * _SHOTS / samples_per_second(self._folder / "finetune", 0)
        seconds = training + (empty + _EPOCHS * full) * _DEV_QUESTIONS
        work = (("qa", _EPOCHS * _SHOTS), ("evaluate", _EPOCHS * _DEV_QUESTIONS))
        job = "finetune, 48 shots, 10 epochs with dev, projected"
        return [Figure(job, f"{seconds / 60:.0f} min", run.peak_gb, seconds, work)]

    def contrastive(self) -> list[Figure]:
        inputs = ("--load", self._pack(), "--contrastive_path", self._workload.captions())
        run = self._train("contrastive", "contrastive", *inputs, "--epochs", 2, "--eval_every", 0)
        rate = samples_per_second(self._folder / "contrastive", skipped_steps=CAPTIONS // 64)
        return [_figure("contrastive, second epoch", run, 1, 1 / rate, "qa")]

    def python(self) -> list[Figure]:
        questions = list(read_questions(self._workload.questions(_DEV, 1)[0]))[:10]
        picture = self._workload.data / "images" / questions[0].picture
        texts = (question.text for question in questions)
        run = python("-m", "benchmarks.first_answer", self._pack(), picture, *texts)
        speed = "{first:.1f} s; {further:.3f} s".format(**json.loads(run.printed))
        return [Figure("xmdetr.load and an answer; a further question", speed, run.peak_gb)]

    def _pack(self) -> Path:
        if not (self._folder / "mlm").exists():
            self.mlm()
        return self._folder / "mlm"

    def _stream(self, name: str, job: str, *flags: object) -> Figure:
        start = ("--load", self._workload.english, *self._workload.tokenizer_flags)
        steps = ("--recipe", "paper", "--max_steps", _STEPS, "--eval_every", 0)
        run = self._train("train", name, *start, *steps, *flags)
        return _figure(job, run, 1, 1 / samples_per_second(self._folder / name, _WARM_UP), name)

    def _train(self, command: str, name: str, *flags: object) -> Measured:
        return self._run(command, name, *flags, "--log_every", 1)

    def _run(self, command: str, name: str, *flags: object) -> Measured:
        data, folder = self._workload.data, self._folder
        inputs = ("--vg_img_path", data / "images", "--gqa_ann_path", data / "annotations")
        outputs = ("--output_dir", folder / name, "--cache_dir", folder / f"{name}-cache")
        return xmdetr(command, "--lang", "de", *flags, *inputs, *outputs)


def _figure(job: str, run: Measured, samples: int, seconds: float, rival: str) -> Figure:
    return Figure(job, f"{samples / seconds:.1f}/s", run.peak_gb, seconds, ((rival, samples),))


@cache
def yardstick(job: str, easy: bool) -> dict[str, float]:
    flags = ["--device", "cuda" if _ON_GPU else "cpu", "--repeats", "2", *["--easy"] * easy]
    return json.loads(python(Path(__file__).with_name("yardstick.py"), job, *flags).printed)


def yardstick_kinds() -> tuple[bool, ...]:
    """Plain, and --easy where there is bf16. Emulated, that is no rival, and very slow."""
    return (False, True) if choose_hardware(None, "auto").dtype == torch.bfloat16 else (False,)


def ratio(figure: Figure, easy: bool) -> str:
    seconds = sum(count / yardstick(job, easy)["samples_per_s"] for job, count in figure.work)
    return f"{seconds / figure.seconds:.1f}x" if figure.work else ""


def main(
    out: Path,
    data: Path | None = None,
    parts: tuple[Part, ...] = get_args(Part),
    rival: bool = True,
) -> None:
    """Without --data, inputs are drawn. --no-rival leaves the yardstick out."""
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out) as scratch:
        bench = Bench(Workload(data, Path(scratch)))
        figures = [figure for part in parts for figure in getattr(bench, part)()]
    kinds = yardstick_kinds() if rival else ()
    rows = [(f.job, f.speed, f"{f.peak_gb:.1f}", *(ratio(f, e) for e in kinds)) for f in figures]
    jobs = sorted({job for figure in figures for job, _ in figure.work})
    rivals = [yardstick(job, easy) for job in jobs for easy in kinds]
    for one in rivals:
        name = f"Yardstick, {one['job']}{' --easy' * bool(one['easy'])}"
        speed, peak_gb = f"{one['samples_per_s']:.2f}/s", f"{one['peak_rss_gb']:.1f}"
        rows.append((name, speed, peak_gb, *[""] * len(kinds)))
    against = ("Against --easy" if easy else "Against plain" for easy in kinds)
    print_table(("Job", "Speed", "Peak GB", *against), *rows)
    write_json(out / "bench.json", {"figures": list(map(asdict, figures)), "yardstick": rivals})


if __name__ == "__main__":
    tyro.cli(main)
