"""GQA's pictures: a few read out of the zip on its server, or many from a download of it."""

import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import IO

from mdetr.errors import UserError
from xmdetr.data import sources
from xmdetr.data.locations import absent_pictures
from xmdetr.downloads import byte_progress, fetch, partial_path, probe
from xmdetr.files import written_whole
from xmdetr.options import PrepareOptions
from xmdetr.preparing.errand import Errand, address
from xmdetr.preparing.remote import remote_file

_MOST_BY_RANGES = 3000  # each takes a request
_USUAL_BYTES = 150_000
_ZIP_INDEX_BYTES = 12_000_000
_LARGEST_BYTES = 100_000_000


def pictures_errand(count: int, names: Callable[[], set[str]], options: PrepareOptions) -> Errand:
    """`count` may be a guess, since `names` can be asked only once the questions are there."""
    url, folder = address(sources.PICTURES_URL, options), options.vg_img_path
    archive = folder / ".images.zip"
    offer = None if archive.exists() else probe(url)
    size = (offer.size or sources.PICTURES_BYTES) if offer else 0
    by_ranges = bool(offer and offer.has_ranges and count <= _MOST_BY_RANGES)
    unpacked = min(count * _USUAL_BYTES, size or archive.stat().st_size)

    def run() -> None:
        if not (wanted := absent_pictures(names(), folder)):
            return
        if by_ranges:
            with remote_file(url, size) as file:
                _unpack(file, url, wanted, folder)
            return
        # A mirror may hold fewer pictures, and then their own checksums must do.
        is_whole = not options.mirror or size == sources.PICTURES_BYTES
        fetch(url, archive, sources.PICTURES_SHA256 if is_whole else None)
        try:
            _unpack(archive, url, wanted, folder)
        except _Damaged:
            archive.unlink(missing_ok=True)
            raise
        archive.unlink(missing_ok=True)

    licence = sources.LICENCES["GQA"]
    if by_ranges:
        needed = min(size, unpacked + _ZIP_INDEX_BYTES)
        return Errand(f"{count:,} GQA pictures", needed, licence, folder, run)
    why = ", since its server sends no parts" if offer and count <= _MOST_BY_RANGES else ""
    part = partial_path(archive)
    rest = size - (part.stat().st_size if offer and offer.has_ranges and part.exists() else 0)
    return Errand(f"GQA pictures (the whole zip{why})", rest, licence, folder, run, rest + unpacked)


class _Damaged(UserError):
    pass


def _unpack(file: Path | IO[bytes], url: str, wanted: set[str], folder: Path) -> None:
    """By last name alone, so that no entry can reach outside the folder."""
    try:
        with zipfile.ZipFile(file) as archive, byte_progress() as progress:
            members = {PurePosixPath(one.filename).name: one for one in archive.infolist()}
            if absent := wanted - members.keys():
                raise UserError(
                    f"{url} lacks {len(absent):,} pictures, such as {min(absent)}. "
                    f"Add them to {folder}."
                )
            task = progress.add_task("Pictures", total=sum(members[n].file_size for n in wanted))
            for name in sorted(wanted, key=lambda name: members[name].header_offset):
                if members[name].file_size > _LARGEST_BYTES:
                    raise zipfile.BadZipFile(f"{name} is too large for a picture")
                content = archive.read(members[name])
                with written_whole(folder / name, durable=False) as scratch:
                    progress.advance(task, scratch.write_bytes(content))
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise _Damaged(f"{url} is damaged ({error}). Try again.") from None
