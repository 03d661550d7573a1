"""What the drawn picture and the HTML figure have in common."""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from xmdetr.asking.answer import Answer, Box

_COLOURS = ("#ffd60a", "#4cc9f0", "#ff8fab", "#80ed99", "#ffa94d", "#c8b6ff")  # all take black text
_DIMMEST = 0.25


def coloured(answer: Answer) -> Iterator[tuple[Box, str]]:
    """The surest box comes last, to lie on top. Boxes of the same words share a colour."""
    names = list(dict.fromkeys(box.words for box in answer.boxes))
    for box in reversed(answer.boxes):
        yield box, _COLOURS[names.index(box.words) % len(_COLOURS)]


def with_attention(picture: Image.Image, answer: Answer) -> Image.Image:
    """Dark where a baseline did not look."""
    if answer.attention is None:
        return picture
    heat = np.zeros((picture.height, picture.width), np.float32)
    for *corners, weight in answer.attention.tolist():
        left, top, right, bottom = np.rint(np.clip(corners, 0, 1) * (picture.size * 2)).astype(int)
        heat[top:bottom, left:right] += weight
    light = _DIMMEST + (1 - _DIMMEST) * heat / max(heat.max(), 1e-9)
    return Image.fromarray((np.asarray(picture) * light[..., None]).astype(np.uint8))


def scaled_to(picture: Image.Image, long_side: int) -> Image.Image:
    factor = long_side / max(picture.size)
    width, height = (max(1, round(side * factor)) for side in picture.size)
    return picture.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=2)
