"""Boxes as annotation files give them, made into records."""

import logging
from collections.abc import Sequence
from pathlib import Path

from mdetr.errors import UserError
from xmdetr.data.records import NamedBox

log = logging.getLogger(__name__)

_TOLERATED_SHARE = 0.05  # crowd-sourced files have a few strays; more means another convention
_OVERHANG = 0.1  # of the picture; drawn boxes often pass its edge a little


class BoxCollector:
    """Clips boxes and spans that are slightly out of range, and accounts for the worse ones."""

    def __init__(self, path: Path) -> None:
        self._path, self._count = path, 0
        self._unusable: list[str] = []

    def boxes(
        self,
        question_id: str,
        text: str,
        size: tuple[float, float],
        xywh_and_spans: Sequence[tuple[Sequence[float], Sequence[tuple[int, int]]]],
    ) -> list[NamedBox]:
        kept, (width, height) = [], size
        for (x, y, w, h), spans in xywh_and_spans:
            self._count += 1
            left, top, right, bottom = max(x, 0), max(y, 0), min(x + w, width), min(y + h, height)
            in_picture = _fits(x, w, width) and _fits(y, h, height) and max(w, h) > 1
            in_text = all(0 <= start <= end <= len(text) + 1 for start, end in spans)
            inside = [
                (start, min(end, len(text))) for start, end in spans if text[start:end].strip()
            ]
            if in_picture and in_text and inside:
                xyxy = (left / width, top / height, right / width, bottom / height)
                kept.append(NamedBox(xyxy, inside))
            else:
                self._unusable.append(question_id)
        return kept

    def report(self) -> None:
        if not self._unusable:
            return
        message = (
            f"{self._path}: {len(self._unusable):,} of {self._count:,} boxes lie outside their "
            f"picture or have spans outside their text, first in question {self._unusable[0]}."
        )
        if len(self._unusable) > _TOLERATED_SHARE * self._count:
            raise UserError(f"{message} Give x, y, width, height in pixels, and character spans.")
        log.warning("%s They are left out.", message)


def _fits(start: float, length: float, side: float) -> bool:
    overlaps = max(start, 0) < min(start + length, side)
    return overlaps and -_OVERHANG * side <= start and start + length <= (1 + _OVERHANG) * side
