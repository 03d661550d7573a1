"""Made-up pictures of coloured shapes, the same on every call."""

from random import Random

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor

_SHAPE_COUNTS = (5, 20, 100)


def drawings(count: int, side: int) -> Tensor:
    """uint8 [count, side, side, 3]."""
    random = Random(0)
    return torch.from_numpy(np.stack([_drawing(side, random) for _ in range(count)]))


def _drawing(side: int, random: Random) -> np.ndarray:
    def colour() -> tuple[int, ...]:
        return tuple(random.randbytes(3))

    picture = Image.new("RGB", (side, side), colour())
    pen = ImageDraw.Draw(picture)
    for _ in range(random.choice(_SHAPE_COUNTS)):
        corner = [side * random.uniform(-0.1, 1) for _ in range(2)]
        opposite = [place + side * random.uniform(0.05, 0.5) for place in corner]
        random.choice([pen.ellipse, pen.rectangle])([*corner, *opposite], fill=colour())
    return np.asarray(picture)
