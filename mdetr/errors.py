"""The one exception that is shown to users without a traceback."""

import difflib
from collections.abc import Collection


class UserError(Exception):
    """Something that the user can put right. The message says what, where and how."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise UserError(message)


def suggestion(name: str, known: Collection[str]) -> str:
    if close := difflib.get_close_matches(name.lower(), known, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Use one of {', '.join(known)}." if len(known) < 15 else "Remove it."
