"""A font for any script, from those that are installed."""

import logging
import unicodedata
from contextlib import suppress
from functools import cache, lru_cache
from itertools import groupby
from pathlib import Path

import matplotlib
from matplotlib.ft2font import FT2Font
from PIL import ImageFont, features

log = logging.getLogger(__name__)

_BUNDLED = str(Path(matplotlib.get_data_path()) / "fonts/ttf/DejaVuSans.ttf")


def runs(text: str, size: int) -> list[tuple[str, ImageFont.FreeTypeFont]]:
    """The text in pieces that one font can write. One piece, if any font has all of it."""
    if any(
        unicodedata.category(letter)[0] == "M" or unicodedata.bidirectional(letter) in ("R", "AL")
        for letter in text
    ):
        _check_shaping()
    if path := _font_for(text):
        return [(text, _sized(path, size))]
    pieces = [(path, "".join(letters)) for path, letters in groupby(text, _font_or_warning)]
    return [(piece, _sized(path, size)) for path, piece in pieces]


@cache
def _check_shaping() -> None:
    if not features.check("raqm"):
        log.warning("Pillow cannot join this script's letters. Install FriBiDi (libfribidi0).")


@cache
def _font_or_warning(letter: str) -> str:
    if (path := _font_for(letter)) is None:
        log.warning(
            "No font here has %r. Install the Noto fonts (fonts-noto, fonts-noto-cjk).", letter
        )
    return path or _BUNDLED


@lru_cache(maxsize=4096)
def _font_for(text: str) -> str | None:
    needed = {ord(letter) for letter in text if unicodedata.category(letter) != "Cf"}
    if needed <= _letters(_BUNDLED):
        return _BUNDLED
    return next((path for path in _installed() if needed <= _letters(path)), None)


@cache
def _installed() -> list[str]:
    from matplotlib import font_manager  # slow at its first import

    def plainness(path: str) -> tuple[bool, bool, str]:
        return "Regular" not in path, "Sans" not in path, path

    return sorted(font_manager.findSystemFonts(), key=plainness)


@cache
def _letters(path: str) -> frozenset[int]:
    with suppress(RuntimeError, OSError):  # a damaged font, or one of bitmaps
        if (font := FT2Font(path)).scalable:
            return frozenset(font.get_charmap())
    return frozenset()


@cache
def _sized(path: str, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, size)
