"""Several short texts in one row, so that a CPU does not compute on padding."""

from dataclasses import dataclass

import torch
from torch import Tensor

_ROW_TOKENS = 64  # room for a few questions, while attention still costs next to nothing


@dataclass(frozen=True)
class Packing:
    keep: Tensor  # [texts, length], False on padding
    places: Tensor  # [real tokens], indices into the flattened rows
    shape: tuple[int, int]  # rows, width

    def pack(self, values: Tensor, filler: int) -> Tensor:
        """[texts, length, ...] to [rows, width, ...]."""
        packed = values.new_full((*self.shape, *values.shape[2:]), filler)
        packed.flatten(0, 1)[self.places] = values[self.keep]
        return packed

    def unpack(self, states: Tensor) -> Tensor:
        """[rows, width, D] to [texts, length, D]. What stands on padding means nothing."""
        sources = torch.zeros_like(self.keep, dtype=torch.long).masked_scatter(
            self.keep, self.places
        )
        return states.flatten(0, 1).index_select(0, sources.flatten()).unflatten(0, sources.shape)

    def visibility(self) -> Tensor:
        """[rows, width, width], True between two tokens of one text."""
        texts = self.pack(torch.arange(len(self.keep))[:, None].expand_as(self.keep), -1)
        return texts[:, :, None] == texts[:, None]


@dataclass(frozen=True)
class Padding:
    """One text a row, as they came."""

    keep: Tensor

    def pack(self, values: Tensor, filler: int) -> Tensor:
        return values

    def unpack(self, states: Tensor) -> Tensor:
        return states

    def visibility(self) -> Tensor:
        return self.keep[:, None]


def lay_out(keep: Tensor) -> Packing | Padding:
    """The longest text first, each into the first row with room, if that saves anything."""
    if not keep.is_cpu:  # planning would wait for the GPU
        return Padding(keep)
    lengths, capacity = keep.sum(1).tolist(), max(_ROW_TOKENS, keep.shape[1])
    filled: list[int] = []
    starts = [(0, 0)] * len(lengths)
    for text in sorted(range(len(lengths)), key=lambda text: -lengths[text]):
        row = next((r for r, n in enumerate(filled) if n + lengths[text] <= capacity), len(filled))
        if row == len(filled):
            filled.append(0)
        starts[text] = (row, filled[row])
        filled[row] += lengths[text]
    width = max(filled)
    if len(filled) * width >= keep.numel():
        return Padding(keep)
    firsts = torch.tensor([row * width + column for row, column in starts])
    return Packing(keep, (firsts[:, None] + keep.cumsum(1) - 1)[keep], (len(filled), width))
