"""Running commands in processes of their own, on one rank or several."""

import json
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]

# Forking from a process that has done the imports saves five seconds a rank.
_FORKING = multiprocessing.get_context("forkserver")
_FORKING.set_forkserver_preload(["tests.support.preloaded"])


@dataclass(frozen=True)
class Finished:
    statuses: list[int]  # by rank
    output: str  # both streams of all ranks


class Started:
    """`function(*arguments)` on each rank, with the environment that torchrun would give it."""

    def __init__(self, function, *arguments, ranks=1, cwd=None):
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115 (closed by `wait`)
        shared = dict(os.environ)
        if ranks > 1:
            shared |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
            shared |= {"WORLD_SIZE": str(ranks)}
        self.processes = [
            _FORKING.Process(
                target=_as_rank,
                args=(function, arguments, rank, shared, self._log.name, cwd or Path.cwd()),
            )
            for rank in range(ranks)
        ]
        for process in self.processes:
            process.start()

    def wait(self, timeout=600):
        deadline = time.monotonic() + timeout
        for process in self.processes:
            process.join(max(0, deadline - time.monotonic()))
        hung = [process for process in self.processes if process.is_alive()]
        for process in hung:
            process.kill()
        with self._log:
            output = self._log.read().decode(errors="replace")
        assert not hung, f"still running after {timeout} s:\n{output}"
        return Finished([process.exitcode for process in self.processes], output)


def start(*arguments, ranks=1, cwd=None):
    return Started(_command, [str(argument) for argument in arguments], ranks=ranks, cwd=cwd)


def run(*arguments, ranks=1, cwd=None):
    """`xmdetr ARGUMENTS`, which must succeed. Returns what it printed."""
    finished = start(*arguments, ranks=ranks, cwd=cwd).wait()
    assert not any(finished.statuses), finished.output
    return finished.output


def refusal(*arguments, ranks=1, cwd=None):
    """`xmdetr ARGUMENTS`, which must fail on every rank with no traceback. Returns its message."""
    finished = start(*arguments, ranks=ranks, cwd=cwd).wait()
    assert all(finished.statuses) and "Traceback" not in finished.output, finished.output
    return finished.output


def torchrun(script, *arguments, ranks=2, cwd=None):
    """A file of scripts/ under the real launcher, which must succeed."""
    launcher = [sys.executable, "-m", "torch.distributed.run", f"--nproc_per_node={ranks}"]
    address = ["--master_addr=127.0.0.1", f"--master_port={free_port()}"]
    command = [*launcher, *address, ROOT / "scripts" / script, *map(str, arguments)]
    finished = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout + finished.stderr


def logged(run_folder, name="metrics.jsonl"):
    return [json.loads(line) for line in (run_folder / name).read_text().splitlines()]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def _command(arguments):
    from xmdetr.cli import main

    main(arguments)


def _as_rank(function, arguments, rank, environment, log, cwd):
    import torch

    os.environ.clear()
    os.environ.update(environment, RANK=str(rank), LOCAL_RANK=str(rank))
    os.chdir(cwd)
    multiprocessing.set_start_method("fork", force=True)  # for loader workers, as in a real run
    torch.set_num_threads(1)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests themselves may run under nohup
    descriptor = os.open(log, os.O_WRONLY | os.O_APPEND)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(descriptor, stream.fileno())
    function(*arguments)
