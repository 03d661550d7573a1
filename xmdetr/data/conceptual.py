"""Conceptual 12M's TSV, a picture's address and its caption a line, with local pictures."""

import logging
import os
from pathlib import Path

from mdetr.errors import UserError
from xmdetr.data.records import Caption, tidy_path, tidy_text
from xmdetr.downloads import is_url
from xmdetr.files import read_lines

log = logging.getLogger(__name__)

_PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp")
_HEADS = ("url", "image", "image_url")


def read_conceptual(path: Path, pictures: Path) -> list[Caption]:
    """A URL's picture is named by its row, from 0, as img2dataset saves it. Links rot, so a row
    without a picture is skipped."""
    by_row = {
        int(stem): f"{folder}/{name}"
        for folder, _, names in os.walk(pictures, followlinks=True)
        for name in names
        if name.lower().endswith(_PICTURE_SUFFIXES) and (stem := name.partition(".")[0]).isdecimal()
    }
    captions, row = [], 0
    for number, line in read_lines(path):
        address, _, text = (cell.strip() for cell in line.partition("\t"))
        if not row and address.lower() in _HEADS:
            continue
        if not (text or (is_url(address.split()[0]) and len(address.split()) == 1)):
            raise UserError(
                f"{path}, line {number}: {line[:60]!r} is not a picture's URL or path, a tab, and "
                "a caption. Save the file with tabs."
            )
        picture = by_row.get(row) if is_url(address) else str(pictures / tidy_path(address))
        if text and picture and (is_url(address) or Path(picture).is_file()):
            captions.append(Caption(picture, tidy_text(text), None))
        row += 1
    if len(captions) < row:
        log.info(
            "%s: %d of %d rows lack a picture or a caption, and are skipped.",
            path,
            row - len(captions),
            row,
        )
    return captions
