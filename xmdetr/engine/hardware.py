"""The device, the number format, and the memory allocator."""

import ctypes
import mmap
import os
import platform
from dataclasses import dataclass

import torch

from mdetr.errors import UserError
from xmdetr.options import Precision

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_HUGE_HEAP_BYTES = 4 << 30


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16)


def choose_hardware(device_name: str | None, precision: Precision) -> Hardware:
    device = _choose_device(device_name or ("cuda" if torch.cuda.is_available() else "cpu"))
    if precision not in ("auto", "fp32", "bf16"):
        raise UserError(f"The precision {precision!r} is unknown. Use auto, fp32 or bf16.")
    if device.type == "cuda":
        has_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
        if precision == "fp32":
            torch.backends.cudnn.allow_tf32 = False
    else:
        _keep_freed_memory()
        features = torch.cpu.get_capabilities()
        has_bf16 = any(features.get(name) for name in ("avx512_bf16", "amx_bf16"))
    use_bf16 = precision == "bf16" or (precision == "auto" and has_bf16)
    return Hardware(device, torch.bfloat16 if use_bf16 else torch.float32)


def _choose_device(name: str) -> torch.device:
    kind, _, number = name.partition(":")
    if name == "cpu":
        return torch.device(name)
    if kind != "cuda" or (number and not number.isdigit()):
        raise UserError(f"The device {name!r} is unknown. Use cpu, cuda or cuda:N.")
    index, count = int(number or os.environ.get("LOCAL_RANK", "0")), torch.cuda.device_count()
    if index >= count:
        raise UserError(
            f"There is no GPU {index}: {count} are visible. Use fewer ranks or the cpu."
        )
    return torch.device(kind, index)


def _keep_freed_memory() -> None:
    """glibc gives each large tensor back to the kernel; faulting it in again costs 2x to 4x."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)
        _ask_for_huge_pages(libc)


def release_free_memory() -> None:
    """Each new picture size leaves holes in the heap that fit no later tensor."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(ctypes.c_size_t(_HUGE_HEAP_BYTES))


def _ask_for_huge_pages(libc: ctypes.CDLL) -> None:
    """Mark the heap's next gigabytes. They take no memory until they are used."""
    libc.malloc.restype = ctypes.c_void_p
    if address := libc.malloc(ctypes.c_size_t(_HUGE_HEAP_BYTES)):
        page = ctypes.c_void_p(address - address % mmap.PAGESIZE)
        libc.madvise(page, ctypes.c_size_t(_HUGE_HEAP_BYTES), mmap.MADV_HUGEPAGE)
        libc.free(ctypes.c_void_p(address))
