"""Building batches ahead in worker processes, and moving them to the device."""

import signal
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from mdetr.errors import UserError
from xmdetr.engine.ranks import Ranks
from xmdetr.engine.signals import STOP_SIGNALS

Plan = TypeVar("Plan")
Built = TypeVar("Built")


def load(
    plans: Iterable[Plan], build: Callable[[Plan], Built], ranks: Ranks
) -> Generator[Built, None, None]:
    """`build(plan)` for each plan, in order. Plans are made here, and should be cheap."""
    device = ranks.hardware.device
    loader = DataLoader(
        _Builder(build),
        batch_size=None,
        sampler=plans,
        num_workers=ranks.num_workers,
        collate_fn=_Parcel,
        pin_memory=device.type == "cuda",
        worker_init_fn=_leave_signals_to_the_trainer,
        generator=torch.Generator(),  # or starting a loader would draw from the model's
    )
    for parcel in loader:
        if isinstance(parcel.content, Exception):
            raise parcel.content
        yield map_tensors(parcel.content, lambda tensor: tensor.to(device, non_blocking=True))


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


def _leave_signals_to_the_trainer(_worker: int) -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
