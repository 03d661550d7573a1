"""What a model says to one question."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # a report without galleries needs no PyTorch
    from torch import Tensor


@dataclass(frozen=True)
class Box:
    xyxy: tuple[float, float, float, float]  # left, top, right, bottom, in the picture's pixels
    score: float
    words: str  # the part of the question that it shows


@dataclass(frozen=True)
class Answer:
    text: str
    probability: float
    boxes: list[Box]  # the surest first
    logits: dict[str, "Tensor"]  # [classes] by head
    translation: str | None = None  # of `text`, into `lang`
    runners_up: list[tuple[str, float]] = field(default_factory=list)
    attention: "Tensor | None" = None  # a baseline's [cells, 5]: corners in 0..1, then the weight
    restated: str | None = None  # the English question that a restate pack passed on
    lang: str | None = None  # of `translation`; a restate pack tells it from the question

    def __str__(self) -> str:
        is_new = self.translation not in (None, self.text)
        return f"{self.translation} ({self.text})" if is_new else self.text
