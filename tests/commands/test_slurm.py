"""`xmdetr submit` on a real SLURM, which slurm/loopback.sh starts and stops."""

import json
import os
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.launch import ROOT, refusal, run
from tests.xmdetr.cluster.sweeps import (
    TINY,
    TRAIN,
    demo_folder,
    losses,
    statuses,
    steps_logged,
    wait_until,
    weights,
    write_sweep,
)
from xmdetr.cluster.squeue import slurm_command

pytestmark = pytest.mark.slurm

SCHEDULE = {"log_every": 1, "max_steps": 120, "batch_size": 4}


@pytest.fixture(scope="module", autouse=True)
def cluster():
    script = ROOT / "slurm/loopback.sh"
    # pytest's own folders are too deep for a socket's name.
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        subprocess.run([script, "start", folder, "2"], check=True)
        patch.setenv("PATH", f"{folder}/bin", prepend=os.pathsep)
        patch.setenv("OMP_NUM_THREADS", "1")
        yield
        subprocess.run([script, "stop", folder], check=True)


@pytest.fixture(scope="module")
def data(world, english_run, tmp_path_factory):
    return demo_folder(tmp_path_factory.mktemp("demo"), world, english_run)


@pytest.fixture(scope="module")
def unbroken(data, tmp_path_factory):
    """Two ranks on one node, outside SLURM."""
    folder = tmp_path_factory.mktemp("unbroken")
    run("submit", write_sweep(folder, data, SCHEDULE, {"ranks": 2}, stages=["train"]), "--local")
    return folder / "out" / TRAIN


class Training:
    """One train job in the queue."""

    def __init__(self, folder, data, **resources):
        self.sweep = write_sweep(folder, data, SCHEDULE, resources, stages=["train"])
        self.folder = folder / "out" / TRAIN
        run("submit", self.sweep)
        submission = statuses(self.sweep)[TRAIN].submission
        self.id, self.log = submission.job_id, Path(submission.log)

    def wait_for_new_steps(self):
        before = steps_logged(self.folder)
        wait_until(lambda: steps_logged(self.folder) > before or not queue(), 0.1)

    def wait_for_restart(self, count):
        self.wait_for_line("Starting with", count + 1)

    def wait_for_line(self, text, count):
        def is_there():
            return self.log.exists() and self.log.read_text().count(text) >= count

        wait_until(lambda: is_there() or not queue(), 0.3)

    def run_out_of_time(self):
        """SLURM looks at limits every 30 s. Frozen, the ranks cannot finish first."""
        ranks, warning = processes_writing(self.folder), "Stopping the ranks on SIGUSR2"
        warnings = self.log.read_text().count(warning)
        for pid in ranks:
            os.kill(pid, signal.SIGSTOP)
        slurm_command("scontrol", "update", f"JobId={self.id}", "TimeLimit=5")
        self.wait_for_line(warning, warnings + 1)
        slurm_command("scontrol", "update", f"JobId={self.id}", "TimeLimit=20")
        for pid in ranks:
            with suppress(ProcessLookupError):  # SLURM's own SIGCONT may have let it save and end
                os.kill(pid, signal.SIGCONT)

    def assert_ends_like(self, unbroken, stops):
        wait_for_empty_queue()
        assert self.log.read_text().count("Resuming after step") >= stops, self.log.read_text()
        assert losses(self.folder) == losses(unbroken) and weights(self.folder) == weights(unbroken)


def queue():
    return sorted(slurm_command("squeue", "--array", "--noheader", "--format=%i").split())


def processes_writing(folder):
    pids = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if b"--output_dir\0%s\0" % bytes(folder) in (process / "cmdline").read_bytes():
                pids.append(int(process.name))
    return pids


def wait_for_empty_queue():
    wait_until(lambda: not queue(), 0.5)


def test_the_tiny_sweep_finishes_and_nothing_is_queued_twice(data, tmp_path):
    command = ("submit", TINY, "--data", data, "--output_dir", tmp_path / "für $HOME; #x")
    assert "Queued 6 jobs" in run(*command)
    assert "Queued 0 jobs" in run(*command)
    assert "under way" in refusal(*command, "--local")
    wait_for_empty_queue()
    assert run(*command, "--status").endswith("\n6 done\n")
    assert "Queued 0 jobs" in run(*command) and not queue()


def test_two_nodes_that_are_requeued_and_then_pre_empted_end_unbroken(data, unbroken, tmp_path):
    job = Training(tmp_path, data, nodes=2, cpus=2)
    job.wait_for_new_steps()
    slurm_command("scontrol", "requeue", job.id)
    job.wait_for_restart(1)
    job.wait_for_new_steps()
    slurm_command("sbatch", "--partition=urgent", "--output=/dev/null", "--wrap=true")
    job.assert_ends_like(unbroken, stops=2)


def test_a_job_that_hits_its_time_limit_twice_ends_unbroken(data, unbroken, tmp_path):
    job = Training(tmp_path, data, ranks=2, time=20, warning_seconds=300)
    for restarts in range(2):
        job.wait_for_restart(restarts)
        job.wait_for_new_steps()
        job.run_out_of_time()
    job.assert_ends_like(unbroken, stops=2)


def test_a_cancelled_job_stays_cancelled(data, tmp_path):
    job = Training(tmp_path, data)
    job.wait_for_new_steps()
    slurm_command("scancel", job.id)
    wait_for_empty_queue()
    assert statuses(job.sweep)[TRAIN].state == "stopped"
    assert list(job.folder.glob("checkpoints/step-*"))


def test_a_failure_in_an_array_blocks_only_its_own_line_until_it_is_mended(
    data, unbroken, tmp_path
):
    (dev := tmp_path / "dev.json").write_text("{}")
    sweep = write_sweep(
        tmp_path,
        data,
        languages=["de", "en"],
        stages=["finetune", "evaluate"],
        options={"all": json.loads(TINY.read_text())["options"]["all"] | {"load": str(unbroken)}},
        language_options={"de": {"finetune": {"val_questions": str(dev)}}},
    )
    run("submit", sweep)
    wait_for_empty_queue()
    found = list(statuses(sweep).values())
    assert [one.state for one in found] == ["failed", "blocked", "done", "done"]
    assert found[0].submission.job_id.endswith("_0") and found[0].submission.log in found[0].detail
    assert Path(found[0].submission.log).read_text().count("Starting with") == 1

    dev.write_bytes((data / "world/annotations/fewshot/de/dev.json").read_bytes())
    assert "Queued 2 jobs" in run("submit", sweep)
    wait_for_empty_queue()
    assert run("submit", sweep, "--status").endswith("\n4 done\n")


def test_slurms_refusal_is_passed_on(data, tmp_path):
    message = refusal("submit", write_sweep(tmp_path, data, resources={"partition": "nowhere"}))
    assert "nowhere" in message and "Correct the resources of train" in message and not queue()
