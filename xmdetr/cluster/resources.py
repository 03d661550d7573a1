"""What a job asks of the cluster."""

import math
import re
from typing import Annotated

from msgspec import Meta, Struct

Positive = Annotated[int, Meta(ge=1)]

_CLOCK = re.compile(r"(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d)")
_NAME = re.compile(r"[\w.,:@+&|*()\[\]-]+")
_CPUS_PER_RANK = 5  # the rank and its loaders


class Resources(Struct, frozen=True, forbid_unknown_fields=True):
    nodes: Positive = 1
    gpus: Annotated[int, Meta(ge=0)] = 1  # this and the next three are for each node
    ranks: Positive | None = None
    cpus: Positive | None = None
    memory_gb: Positive | None = None
    time: Positive | str = 24 * 60
    warning_seconds: Positive = 180
    partition: str | None = None
    account: str | None = None
    qos: str | None = None
    constraint: str | None = None

    def __post_init__(self) -> None:
        if self.minutes * 60 <= self.warning_seconds:
            raise ValueError(
                f"a time of {self.minutes} min is not longer than the warning, which comes "
                f"{self.warning_seconds} s before the end. Raise time or lower warning_seconds"
            )
        if self.gpus and self.ranks_per_node > self.gpus:
            raise ValueError("each rank needs a GPU of its own. Lower ranks, or set gpus to 0")
        for key, name in self.placement.items():
            if not _NAME.fullmatch(name):
                raise ValueError(f"{name!r} cannot be a SLURM {key}. Correct it, or use null")

    @property
    def ranks_per_node(self) -> int:
        return self.ranks or self.gpus or 1

    @property
    def cpus_per_node(self) -> int:
        return self.cpus or _CPUS_PER_RANK * self.ranks_per_node

    @property
    def placement(self) -> dict[str, str]:
        keys = ("partition", "account", "qos", "constraint")
        return {key: getattr(self, key) for key in keys if getattr(self, key) is not None}

    @property
    def minutes(self) -> int:
        text = str(self.time)
        if text.isdecimal():
            return int(text)
        if not (clock := _CLOCK.fullmatch(text)):
            raise ValueError(f"the time {text!r} is unclear. Use minutes, H:MM:SS or D-HH:MM:SS")
        days, hours, minutes, seconds = (int(part or 0) for part in clock.groups())
        return (days * 24 + hours) * 60 + minutes + math.ceil(seconds / 60)

    def __str__(self) -> str:
        counts = {"nodes": self.nodes, "gpus": self.gpus, "ranks": self.ranks_per_node}
        shown = {**counts, "cpus": self.cpus_per_node, "minutes": self.minutes, **self.placement}
        return " ".join(f"{key}={value}" for key, value in shown.items())
