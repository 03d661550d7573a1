"""Teach an English visual question answering model a new language, and ask it about pictures."""

from typing import TYPE_CHECKING, Any

from mdetr.errors import UserError

if TYPE_CHECKING:
    from xmdetr.api import Answer, Answerer, Box, contrastive, evaluate, finetune, load, train

__all__ = ["Answer", "Answerer", "Box", "UserError"]
__all__ += ["contrastive", "evaluate", "finetune", "load", "train"]


def __getattr__(name: str) -> Any:
    # PyTorch takes seconds to import, and `xmdetr --help` must not wait for it.
    if name not in __all__:
        raise AttributeError(f"module 'xmdetr' has no attribute {name!r}")
    from xmdetr import api

    return getattr(api, name)
