"""Building batches ahead in worker processes, and moving them to the device."""

import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from mdetr.errors import UserError
from xmdetr.engine.ranks import Ranks
from xmdetr.engine.signals import Stopped, stop_signals_held_back

Plan = TypeVar("Plan")
Built = TypeVar("Built")


def load(
    plans: Iterable[Plan], build: Callable[[Plan], Built], ranks: Ranks
) -> Generator[Built, None, None]:
    """`build(plan)` for each plan, in order. Plans are made here, and should be cheap.

    In a training job all ranks must load together, though not equally much. Before each item
    they ask each other whether one was told to stop, and then all raise `Stopped`.
    """
    device = ranks.hardware.device
    with _parcels(plans, build, ranks) as parcels:
        for parcel in parcels:
            if isinstance(parcel.content, Exception):
                raise parcel.content
            _go_on(ranks, has_work=True)
            yield map_tensors(parcel.content, lambda tensor: tensor.to(device, non_blocking=True))
    while _go_on(ranks, has_work=False):
        pass


def _go_on(ranks: Ranks, has_work: bool) -> bool:
    """Whether any rank has work left."""
    if not ranks.stop.watched:
        return has_work
    told_to_stop, working = ranks.sum_(torch.tensor([ranks.stop.pending, has_work]).int()).tolist()
    if told_to_stop and working:
        raise Stopped
    return bool(working)


@contextmanager
def _parcels(
    plans: Iterable[Plan], build: Callable[[Plan], Built], ranks: Ranks
) -> Iterator[Iterator["_Parcel"]]:
    loader = DataLoader(
        _Builder(build),
        batch_size=None,
        sampler=plans,
        num_workers=ranks.num_workers,
        multiprocessing_context="fork" if ranks.num_workers else None,
        collate_fn=_Parcel,
        pin_memory=ranks.hardware.device.type == "cuda",
        worker_init_fn=_end_with_parent,
        generator=torch.Generator(),  # or starting a loader would draw from the model's
    )
    # A signal to the whole job reaches the workers too, and must leave them running.
    others = set(multiprocessing.active_children())
    with stop_signals_held_back():
        parcels: Any = iter(loader)
    workers = set(multiprocessing.active_children()) - others
    try:
        yield parcels
    finally:
        if workers:
            # Left to Python's exit, they would get a SIGTERM and be waited for without end.
            parcels.__del__()
            for worker in workers:
                worker.kill()


def map_tensors(value: Any, change: Callable[[Tensor], Tensor]) -> Any:
    if isinstance(value, Tensor):
        return change(value)
    if isinstance(value, list):
        return [map_tensors(item, change) for item in value]
    if isinstance(value, dict):
        return {key: map_tensors(item, change) for key, item in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        changed = {f.name: map_tensors(getattr(value, f.name), change) for f in fields(value)}
        return replace(value, **changed)
    return value


class _Builder(Dataset, Generic[Plan, Built]):
    def __init__(self, build: Callable[[Plan], Built]) -> None:
        self._build = build

    def __getitem__(self, plan: Any) -> Built | Exception:
        try:
            return self._build(plan)
        except (UserError, OSError) as error:  # raised in a worker, it would gain a traceback
            return error


@dataclass(frozen=True)
class _Parcel:
    content: Any

    def pin_memory(self) -> "_Parcel":
        return map_tensors(self, Tensor.pin_memory)


def _end_with_parent(_worker: int) -> None:
    """An orphan would keep a dead rank's sockets open, and so keep the other ranks waiting."""

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    def report(kind: type[BaseException], *details: Any) -> None:
        # The thread that hands tensors over sees the rank's death first, as a broken connection.
        if not issubclass(kind, ConnectionError | EOFError):
            sys.__excepthook__(kind, *details)

    sys.excepthook = report
    threading.Thread(target=watch, daemon=True).start()
