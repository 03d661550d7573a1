"""Teach MDETR a new language, and ask it about pictures."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from xmdetr.answering import Answer, Answerer, Box, load

__all__ = ["Answer", "Answerer", "Box", "UserError", "load"]

from mdetr.errors import UserError


def __getattr__(name: str) -> Any:
    # PyTorch takes seconds to import, and `xmdetr --help` must not wait for it.
    if name not in __all__:
        raise AttributeError(f"module 'xmdetr' has no attribute {name!r}")
    from xmdetr import answering

    return getattr(answering, name)
