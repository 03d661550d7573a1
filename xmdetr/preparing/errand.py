"""One thing to fetch, and the user's say in it."""

import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from rich.filesize import decimal

from mdetr.errors import UserError
from xmdetr.options import PrepareOptions


@dataclass(frozen=True)
class Errand:
    what: str
    num_bytes: int | None  # to download
    licence: str
    place: Path
    run: Callable[[], object]
    num_bytes_on_disk: int = 0  # at the peak, if more than that


def address(url: str, options: PrepareOptions) -> str:
    if options.mirror and url.startswith("https://"):
        return f"{options.mirror.rstrip('/')}/{url.removeprefix('https://')}"
    return url


def announce(errands: Sequence[Errand]) -> None:
    for errand in errands:
        size = "size unknown" if errand.num_bytes is None else decimal(errand.num_bytes)
        print(f"{errand.what}: {size}, into {errand.place}\n  Licence: {errand.licence}")
    print(f"In all: {decimal(sum(errand.num_bytes or 0 for errand in errands))}", flush=True)


def agree(errands: Sequence[Errand], options: PrepareOptions) -> None:
    for errand in errands:
        folder = next(p for p in (errand.place, *errand.place.absolute().parents) if p.exists())
        needed, free = (
            max(errand.num_bytes_on_disk, errand.num_bytes or 0),
            shutil.disk_usage(folder).free,
        )
        if needed > free:
            raise UserError(
                f"{errand.what} need {decimal(needed)} in {errand.place}, and {decimal(free)} are "
                "free. Make room, or choose another folder."
            )
    if sys.stdin.isatty() and not options.yes:
        print("Fetch these? [Y/n] ", end="", flush=True)
        if sys.stdin.readline().lower() not in ("\n", "y\n", "yes\n"):
            sys.exit("Nothing more was fetched.")
