"""How well held-out captions find their pictures and their translations."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from xmdetr.data.records import Caption
from xmdetr.data.sampling import in_batches
from xmdetr.engine.loader import load
from xmdetr.streams.captions.batches import CaptionSource
from xmdetr.streams.captions.objective import ContrastiveObjective

_DIRECTIONS = {
    "picture_to_text": ("image", "new"),
    "text_to_picture": ("new", "image"),
    "text_to_text": ("new", "en"),
}


@torch.no_grad()
def caption_recall(
    objective: ContrastiveObjective, source: CaptionSource, captions: Sequence[Caption], size: int
) -> dict[str, float]:
    with source.ranks.hardware.autocast():
        batches = load(in_batches(captions, size), source.build, source.ranks)
        parts = [objective.embed(batch) for (batch,) in batches]
    vectors = {side: torch.cat([part[side] for part in parts]).cpu() for side in parts[0]}
    numbers = {caption.picture: number for number, caption in enumerate(captions)}
    return recall_scores(vectors, torch.tensor([numbers[caption.picture] for caption in captions]))


def recall_scores(vectors: dict[str, Tensor], pictures: Tensor) -> dict[str, float]:
    """Recall at 1, 5 and 10, and the mean reciprocal rank over all directions, in percent.

    Anything that belongs to the query's picture is a hit, and a tie or a NaN counts against it.
    """
    scores: dict[str, float] = {}
    same, reciprocal = pictures[:, None] == pictures, []
    is_repeat = same.tril(-1).any(1)
    for name, (query, key) in _DIRECTIONS.items():
        if key in vectors:
            similarity = F.normalize(vectors[query]) @ F.normalize(vectors[key]).T
            best_hit = similarity.masked_fill(~same, -torch.inf).amax(1, keepdim=True)
            rivals = ~same & ~is_repeat if key == "image" else ~same
            rank = 1 + (rivals & ~(similarity < best_hit)).sum(1)
            rank = rank[~is_repeat] if query == "image" else rank
            scores |= {f"{name}_r{k}": 100 * (rank <= k).double().mean().item() for k in (1, 5, 10)}
            reciprocal.append(100 * (1 / rank).mean().item())
    return {"mean_reciprocal_rank": sum(reciprocal) / len(reciprocal), **scores}
