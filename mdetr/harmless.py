"""What a training script leaves in a checkpoint beside its weights.

Apart from `Namespace`, a stand-in is built in place of each type, so the file's arguments never
reach the real one: numpy, for one, would take them as a layout of memory.
"""

import argparse
from typing import Any

import numpy as np


class _Unread:
    def __init__(self, *_arguments: object) -> None:
        pass

    def __setstate__(self, _state: object) -> None:
        pass


class _Dtype:
    def __init__(self, code: str, *_flags: object) -> None:
        self.str = code

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.str = state[1] + self.str  # the byte order


def _scalar(dtype: _Dtype, data: bytes) -> object:
    is_plain = np.dtype(dtype.str).kind in "biufU" and isinstance(data, bytes)
    return np.frombuffer(data, dtype.str).item() if is_plain else _Unread()


def _path(*parts: str) -> str:
    return "/".join(parts).replace("//", "/")


_PATHS = ("Path", "PosixPath", "WindowsPath", "PurePath", "PurePosixPath", "PureWindowsPath")
_NUMPY = ("numpy.core.multiarray", "numpy._core.multiarray")  # before and since numpy 2
_UNREAD = (
    *(f"builtins.{name}" for name in ("bytes", "dict", "float", "frozenset", "int", "list")),
    *(f"datetime.{name}" for name in ("date", "datetime", "time", "timedelta", "timezone")),
    *(f"{module}._reconstruct" for module in _NUMPY),
    *("builtins.range", "builtins.slice", "decimal.Decimal", "fractions.Fraction", "uuid.UUID"),
    *("numpy.ndarray", "torch.torch_version.TorchVersion"),
)

# For `torch.serialization.safe_globals`: what to call, and its name in the file.
HARMLESS: list[Any] = [
    (argparse.Namespace, "argparse.Namespace"),
    (argparse.Namespace, "types.SimpleNamespace"),
    # Python 3.13 has them in the second module.
    *((_path, f"{module}.{name}") for module in ("pathlib", "pathlib._local") for name in _PATHS),
    (_Dtype, "numpy.dtype"),
    *((_scalar, f"{module}.scalar") for module in _NUMPY),
    (lambda *_: {}, "collections.defaultdict"),
    (lambda *_: [], "collections.deque"),
    *((_Unread, name) for name in _UNREAD),
]
