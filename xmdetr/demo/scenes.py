"""Pictures of a few coloured shapes."""

from dataclasses import dataclass
from random import Random

from PIL import Image, ImageDraw

SIZE = 64
SHAPES = ("circle", "square", "triangle", "cross")
COLORS = {
    "red": (220, 40, 40),
    "green": (40, 170, 60),
    "blue": (50, 80, 230),
    "yellow": (240, 210, 40),
}
_THINGS_A_SCENE = 2


@dataclass(frozen=True)
class Thing:
    shape: str
    color: str
    xywh: tuple[int, int, int, int]

    @property
    def side(self) -> str:
        return "left" if self.xywh[0] < SIZE // 2 else "right"


def random_scene(random: Random) -> list[Thing]:
    """Things of different shapes and colours, each in its own quarter of the picture."""
    half, things = SIZE // 2, []
    choices = (SHAPES, list(COLORS), [(0, 0), (half, 0), (0, half), (half, half)])
    picked = (random.sample(choice, _THINGS_A_SCENE) for choice in choices)  # type: ignore[arg-type]
    for shape, color, (left, top) in zip(*picked, strict=True):
        extent = random.randint(22, 26)
        x, y = (start + random.randint(2, half - extent - 2) for start in (left, top))
        things.append(Thing(shape, color, (x, y, extent, extent)))
    return things


def draw(things: list[Thing]) -> Image.Image:
    picture = Image.new("RGB", (SIZE, SIZE), (115, 115, 115))
    pen = ImageDraw.Draw(picture)
    for thing in things:
        left, top, extent, _ = thing.xywh
        right, bottom, color = left + extent, top + extent, COLORS[thing.color]
        if thing.shape == "circle":
            pen.ellipse((left, top, right, bottom), color)
        elif thing.shape == "square":
            pen.rectangle((left, top, right, bottom), outline=color, width=4)
        elif thing.shape == "triangle":
            pen.polygon([(left, bottom), (right, bottom), (left + extent // 2, top)], color)
        else:
            pen.line((left, top, right, bottom), color, 4)
            pen.line((left, bottom, right, top), color, 4)
    return picture
