"""A restater learns to write English questions from their imitations, or from translations."""

from collections.abc import Callable, Iterator, Sequence
from random import Random

import torch

from xmdetr.data.sampling import in_batches
from xmdetr.engine.loader import load
from xmdetr.engine.stream import Source, Stream, Validation
from xmdetr.restating.restater import Restater
from xmdetr.streams.job import Job
from xmdetr.streams.restate.batches import Pair, PairBatch, collate
from xmdetr.streams.restate.objective import RestatingObjective

Draw = Callable[[int, int], Pair]  # from an update's number and a place in it


class PairSource(Source):
    def __init__(self, restater: Restater, draw: Draw, job: Job) -> None:
        self._restater, self._draw, self._job = restater, draw, job

    def plans(self, first: int, total: int) -> Iterator[tuple[int, Sequence[int]]]:
        own = self._job.ranks.share(range(self._job.run.samples_per_update))
        return ((update, own) for update in range(first, total))

    def build(self, plan: tuple[int, Sequence[int]]) -> list[PairBatch]:
        update, places = plan
        pairs = [self._draw(update, place) for place in places]
        return collate(self._restater, pairs, self._job.batch_size)


def seeded(draw: Callable[[Random], Pair], seed: object) -> Draw:
    return lambda update, place: draw(Random(f"{seed}/{update}/{place}"))


def pair_stream(
    name: str, restater: Restater, draw: Draw, held_out: Sequence[Pair], job: Job, at_start: bool
) -> Stream:
    objective, ranks = RestatingObjective(restater), job.ranks

    def validate() -> dict[str, float]:
        """Closeness is minus the words' loss."""
        totals, own = torch.zeros(2), in_batches(held_out, job.batch_size)[ranks.rank :: ranks.size]
        with torch.no_grad(), ranks.hardware.autocast():
            for (batch,) in load(own, lambda pairs: collate(restater, pairs, len(pairs)), ranks):
                totals += torch.tensor([objective(batch)["words"].item(), batch.counts["words"]])
        loss, num_words = ranks.sum_(totals).tolist()
        return {"closeness": -loss / num_words}

    validation = Validation(validate, "closeness", at_start) if held_out else None
    return Stream(name, PairSource(restater, draw, job), objective, validation)
