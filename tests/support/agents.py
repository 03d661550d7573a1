"""Real torchrun agents that a test can signal."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.launch import ROOT


@contextmanager
def agent(launcher_flags, arguments):
    """`communicate` returns once the agent and all its ranks have ended."""
    launcher = [sys.executable, "-m", "torch.distributed.run", "--master_addr=127.0.0.1"]
    command = [*launcher, *launcher_flags, "-m", "xmdetr", *arguments]
    with subprocess.Popen(
        [str(part) for part in command],
        cwd=ROOT,
        env=os.environ | {"OMP_NUM_THREADS": "1"},  # as in forked ranks, for the same bits
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as process:
        process.rank_pids = []
        try:
            yield process
        except BaseException:
            alive = [process.pid, *children(process.pid)] if process.poll() is None else []
            for pid in {*alive, *process.rank_pids}:
                with suppress(ProcessLookupError):
                    os.killpg(pid, signal.SIGKILL)
            raise


def wait_until(happened, process):
    deadline = time.monotonic() + 600
    while not happened():
        assert process.poll() is None, process.communicate()[0]
        assert time.monotonic() < deadline
        time.sleep(0.05)
    process.rank_pids = children(process.pid)


def children(parent):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if int(stat.read_text().rpartition(")")[2].split()[1]) == parent:
                found.append(int(stat.parent.name))
    return found
