"""Packs are shared, so they name a local model by an alias. Its place is kept outside them."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from mdetr.errors import UserError
from xmdetr.constants import default_cache_dir
from xmdetr.files import read_json, write_json
from xmdetr.stored import identity

ALIAS = "local:"
PLACES = "places.json"
_FOLDERS_UP = 3


def hidden(content: Any, pack: Path) -> Any:
    """With aliases for private places, which are noted beside the pack and in the user's cache."""
    places: dict[str, list[str]] = {}

    def hide(text: str) -> str:
        if not _is_private(text):
            return text
        path = Path(urlsplit(text).path if "://" in text else text)
        name = Path(*path.parts[-2:]) if path.name == "pack" else path.name
        alias = f"{ALIAS}{identity.of_value(text)[:12]}/{name}"
        moved_along = [] if "://" in text else [os.path.relpath(text, pack.resolve().parent)]
        places[alias] = [*moved_along, text]
        with suppress(OSError, UserError):  # it serves only packs that leave their run folder
            write_json(_note(alias), text)
        return alias

    content = _mapped(content, hide)
    if places:
        write_json(pack.parent / PLACES, places)
    return content


def revealed(content: Any, pack: Path) -> Any:
    """An alias stays where its model is not found."""

    def reveal(text: str) -> str:
        for place in _candidates(text, pack.resolve()) if text.startswith(ALIAS) else ():
            if "://" in place:
                return place
            if (path := pack.resolve().parent / place).exists():
                return str(path.resolve())
        return text

    return _mapped(content, reveal)


def shown(source: str) -> str:
    return source.partition("/")[2] if source.startswith(ALIAS) else source


def _candidates(alias: str, pack: Path) -> Iterator[str]:
    if (beside := pack.parent / PLACES).is_file():
        yield from read_json(beside, dict[str, list[str]]).get(alias, ())
    if _note(alias).is_file():
        yield read_json(_note(alias), str)
    yield from (str(folder / shown(alias)) for folder in pack.parents[:_FOLDERS_UP])


def _is_private(text: str) -> bool:
    """A URL may hold a password, or a signature."""
    if "://" not in text:
        return Path(text).is_absolute()
    address = urlsplit(text)
    return bool(address.username) or address.query not in ("", "download=1", "download=true")


def _note(alias: str) -> Path:
    return default_cache_dir() / "places" / f"{identity.of_value(alias)}.json"


def _mapped(content: Any, change: Callable[[str], str]) -> Any:
    if isinstance(content, dict):
        return {key: _mapped(value, change) for key, value in content.items()}
    return change(content) if isinstance(content, str) else content
