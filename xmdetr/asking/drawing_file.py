"""Drawings on disk. Each is signed, so that it can be told from a photo and drawn over."""

from pathlib import Path

from PIL import ExifTags, Image

from xmdetr.files import written_whole
from xmdetr.stored.ownership import require_ours

FORMATS = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".webp": "webp"}
_SIGNATURE = "xmdetr predict --draw"


def require_free(path: Path) -> None:
    require_ours(path, _is_ours, "--draw")


def save_drawing(drawing: Image.Image, path: Path) -> None:
    exif = Image.Exif()
    exif[ExifTags.Base.Software] = _SIGNATURE
    with written_whole(path, durable=False) as scratch:
        drawing.save(scratch, FORMATS[path.suffix.lower()], quality=90, exif=exif)
        require_free(path)  # it may have appeared since the command started


def _is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        with Image.open(path, formats=list(FORMATS.values())) as picture:
            return _SIGNATURE.encode() in picture.info.get("exif", b"")
    except (OSError, ValueError, Image.DecompressionBombError):
        return False
