"""Sweeps for tests, and ways to watch them."""

import json
import time

from tests.support.launch import ROOT, logged
from xmdetr.cluster import sweep as sweep_files
from xmdetr.cluster.ledger import Ledger
from xmdetr.cluster.plan import plan
from xmdetr.cluster.status import survey
from xmdetr.commands.submit import STAGE_OPTIONS

TINY = ROOT / "slurm/tiny.json"
TRAIN = "seed-42/train/de"


def read_sweep(path, *others):
    return sweep_files.read_sweep(path, STAGE_OPTIONS, *others)


def demo_folder(folder, world, english_run):
    """What `xmdetr demo` leaves, as far as the tiny sweep reads it."""
    (folder / "world").symlink_to(world)
    (folder / "en").symlink_to(english_run)
    return folder


def write_sweep(folder, data, train=None, resources=None, **changes):
    """The tiny sweep, changed."""
    content = json.loads(TINY.read_text()) | {"data": str(data), "output_dir": str(folder / "out")}
    content["options"]["train"] |= train or {}
    content["resources"]["all"] |= resources or {}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "sweep.json").write_text(json.dumps(content | changes))
    return folder / "sweep.json"


def statuses(path):
    sweep = read_sweep(path)
    return {task.name: one for task, one in survey(plan(sweep), Ledger(sweep.output_dir)).items()}


def steps_logged(run_folder):
    metrics = run_folder / "metrics.jsonl"
    return metrics.read_text().count("\n") if metrics.exists() else 0


def losses(run_folder):
    return [(row["step"], row["stream"], row["loss"]) for row in logged(run_folder)]


def weights(run_folder):
    return (run_folder / "pack/weights.safetensors").read_bytes()


def wait_until(condition, pause=0.02):
    """The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + 900
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
    return found
