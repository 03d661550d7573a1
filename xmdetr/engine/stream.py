"""A stream: a name, a source of batches, an objective, and a share of the steps."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from torch import Tensor


class Batch(Protocol):
    @property
    def num_samples(self) -> int: ...

    @property
    def counts(self) -> Mapping[str, int]:
        """For each loss term, how many items of this batch it averages over."""


class Source(Protocol):
    def plans(self, first: int, total: int) -> Iterator[Any]:
        """This rank's part of each update, from number `first` of the stream's `total`."""

    def build(self, plan: Any) -> Sequence[Batch]:
        """The micro-batches of one update. There may be none."""

    def inputs_read(self, updates: int) -> dict[str, str]:
        """For each streamed input, the identity of what so many updates have read of it."""
        return {}


class Objective(Protocol):
    @property
    def weights(self) -> Mapping[str, float]:
        """Every loss term's weight, in the same order on every rank."""

    def __call__(self, batch: Any) -> Mapping[str, Tensor]:
        """Terms summed over the batch. Those that do not apply to it may be left out."""


@dataclass(frozen=True)
class Validation:
    run: Callable[[], dict[str, float]]  # gives every rank the same scores
    chosen_by: str
    at_start: bool = False
    inputs: dict[str, str] = field(default_factory=dict)  # as a source's `inputs_read`


@dataclass(frozen=True)
class Stream:
    name: str
    source: Source
    objective: Objective
    validation: Validation | None = None  # all streams' are reported, and the first chooses
    share: float = 1
    lead: int = 0  # steps that it takes alone, before the sharing starts


def take_turns(streams: Sequence[Stream], num_steps: int) -> list[int]:
    """The stream of each step: always the one that is furthest behind its share."""
    taken = [0] * len(streams)
    turns = [turn for turn, stream in enumerate(streams) for _ in range(stream.lead)][:num_steps]
    sharing = [turn for turn, stream in enumerate(streams) if stream.share]
    while len(turns) < num_steps:
        turn = min(sharing, key=lambda i: (taken[i] + 0.5) / streams[i].share)
        taken[turn] += 1
        turns.append(turn)
    return turns
