"""Sine positions for the cells of a feature map."""

import math

import torch
from torch import Tensor


def sine_positions(rows: int, columns: int, width: int, device: torch.device) -> Tensor:
    """[rows * columns, width], row by row; the first half encodes y and the second x."""
    periods = 10000 ** (torch.arange(0, width // 2, 2, device=device) / (width // 2))

    def along(count: int) -> Tensor:
        turns = torch.arange(1, count + 1, device=device) / (count + 1e-6)
        angles = (turns * 2 * math.pi)[:, None] / periods
        return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)

    return torch.cat([along(rows).repeat_interleave(columns, 0), along(columns).repeat(rows, 1)], 1)
