"""Keys and ids that are there twice, of which a dict would keep the last without a word."""

import json
import re
from collections.abc import Iterable
from typing import Any, TypeVar

from mdetr.errors import UserError

T = TypeVar("T")

_STRING_OR_BRACE = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|[{}]')


class _Repeat(Exception):
    pass


def by_key(pairs: Iterable[tuple[str, T]], place: object, what: str) -> dict[str, T]:
    """`dict(pairs)`, unless a key has two different values."""
    found: dict[str, T] = {}
    for key, value in pairs:
        if found.setdefault(key, value) != value:
            raise UserError(f"{place}: {what} {key!r} is there twice, and differs. Keep one.")
    return found


def refuse_repeated_keys(text: str, place: str) -> None:
    """In any object of valid JSON. msgspec cannot tell, so this is a pass that keeps nothing."""
    try:
        _CHECKER.decode(text)
    except _Repeat:
        key, at = _first_repeat(text)
        line = text.count("\n", 0, at) + 1
        place = f"{place}, line {line}" if "\n" in text else place
        raise UserError(
            f"{place}: the key {key!r} is there twice, near {text[at : at + 60]!r}. Keep one, or "
            "give each its own."
        ) from None


def _check(pairs: list[tuple[str, Any]]) -> None:
    if len(dict(pairs)) < len(pairs):
        raise _Repeat


# Numbers are not needed, and `len` is quicker than making them.
_CHECKER = json.JSONDecoder(object_pairs_hook=_check, parse_int=len, parse_float=len, strict=False)


def _first_repeat(text: str) -> tuple[str, int]:
    """Far slower than `_CHECKER`, which does not know where it is."""
    open_objects: list[set[str]] = []
    for token in _STRING_OR_BRACE.finditer(text):
        if token[0] == "{":
            open_objects.append(set())
        elif token[0] == "}":
            open_objects.pop()
        elif token[2]:
            if (key := _CHECKER.decode(token[1])) in open_objects[-1]:
                return key, token.start()
            open_objects[-1].add(key)
    raise AssertionError("the checker found one")
