"""Making something happen to a real command at a chosen moment, from inside its own process."""

import itertools
import multiprocessing
import os
import pkgutil
import signal
import threading
from dataclasses import dataclass

from tests.support.launch import Started
from xmdetr.cli import main

# A moment is just before a call of one of these.
PLACES = {
    "claim": "xmdetr.engine.run_folder:RunFolder.__init__",
    "start-up": "xmdetr.engine.run_folder:RunFolder.require_same_inputs",
    "batch handover": "multiprocessing.connection:answer_challenge",
    "gradients": "xmdetr.engine.optimizer:Optimizer.compute_gradients",
    "update": "xmdetr.engine.optimizer:Optimizer.step",
    "validation": "xmdetr.engine.trainer:Trainer._validate",
    "save": "xmdetr.engine.checkpoints:Checkpoints.save",
    "tensor file": "safetensors.torch:save_file",
    "sync": "os:fsync",
    "pack": "xmdetr.streams.job:write_pack",
}


@dataclass(frozen=True)
class At:
    place: str
    call: int = 1
    rank: int = 0


@dataclass(frozen=True)
class Send:
    """A signal to this rank, or to `ranks`, and to this rank's loader processes if `workers`."""

    number: int
    ranks: tuple[int, ...] | None = None
    workers: bool = False
    delay: float = 0

    def __call__(self, pids, *_):
        targets = [os.getpid()] if self.ranks is None else [pids[rank] for rank in self.ranks]
        if self.workers:
            targets += [worker.pid for worker in multiprocessing.active_children()]

        def send():
            for pid in sorted(targets, key=lambda pid: pid == os.getpid()):
                os.kill(pid, self.number)

        if self.delay:
            threading.Timer(self.delay, send).start()
        else:
            send()


KILL = Send(signal.SIGKILL)


def start_with(fault, at, *arguments, ranks=1):
    """`xmdetr ARGUMENTS`, with `fault(pids by rank, *the call's arguments)` at that moment."""
    pids = multiprocessing.RawArray("i", ranks)
    return Started(_command, fault, at, pids, [str(part) for part in arguments], ranks=ranks)


def run_with(fault, at, *arguments, ranks=1):
    finished = start_with(fault, at, *arguments, ranks=ranks).wait(timeout=300)
    assert "Traceback" not in finished.output, finished.output
    return finished


def before_each_call(place, action):
    module, _, name = PLACES[place].partition(":")
    *classes, name = name.split(".")
    owner = pkgutil.resolve_name(f"{module}:{'.'.join(classes)}")
    original = getattr(owner, name)

    def wrapped(*arguments, **keywords):
        action(*arguments)
        return original(*arguments, **keywords)

    setattr(owner, name, wrapped)


def _command(fault, at, pids, arguments):
    rank, calls = int(os.environ["RANK"]), itertools.count(1)
    pids[rank] = os.getpid()
    if rank == at.rank:
        before_each_call(at.place, lambda *given: next(calls) == at.call and fault(pids, *given))
    main(arguments)
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer):
            thread.join()
    if getattr(fault, "delay", 0) and rank in fault.ranks:
        threading.Event().wait(200)  # the run was over before its delayed signal came
