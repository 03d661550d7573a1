"""The device, the number format, and the memory allocator."""

import ctypes
import logging
import mmap
import os
import platform
from dataclasses import dataclass

import torch

from mdetr.errors import UserError
from xmdetr.engine.gpus import given_gpus
from xmdetr.options import Precision

log = logging.getLogger(__name__)

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_HUGE_HEAP_BYTES = 4 << 30
_REMEDY = "See docs/install.md, or give --device cpu (in a sweep, set gpus to 0)."


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16)


def choose_hardware(
    device_name: str | None, precision: Precision, is_job: bool = False
) -> Hardware:
    """With no `device_name`, a GPU that cannot be used stops a job, and is otherwise a warning."""
    device = _choose_device(device_name or _default_device(is_job))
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


def _default_device(is_job: bool) -> str:
    if torch.cuda.is_available():
        return "cuda"
    if sign := given_gpus():
        cause = _why_unusable(torch.device("cuda")) or "PyTorch finds none."
        message = f"A GPU was given ({sign}), but cannot be used. {cause}"
        if is_job or "SLURM_JOB_ID" in os.environ:
            raise UserError(f"{message} {_REMEDY}")
        log.warning("%s Using the CPU.", message)
    return "cpu"


def _why_unusable(device: torch.device) -> str | None:
    """It runs a kernel, since PyTorch also counts GPUs whose driver or chip is too old for it."""
    if not torch.backends.cuda.is_built():
        return f"PyTorch {torch.__version__} is a build without CUDA."
    try:
        torch.ones(1, device=device).item()
    except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        said = str(error).partition("\n")[0].partition(". ")[0].rstrip(".")
        return f"PyTorch {torch.__version__}, built for CUDA {torch.version.cuda}, says: {said}."
    return None


def _choose_device(name: str) -> torch.device:
    kind, _, number = name.partition(":")
    if name == "cpu":
        return torch.device(name)
    if kind != "cuda" or (number and not number.isdigit()):
        raise UserError(f"The device {name!r} is unknown. Use cpu, cuda or cuda:N.")
    index, count = int(number or os.environ.get("LOCAL_RANK", "0")), torch.cuda.device_count()
    if index >= count > 0:
        raise UserError(
            f"There is no GPU {index}: {count} are visible. Use fewer ranks or the cpu."
        )
    device = torch.device(kind, index)
    if cause := _why_unusable(device):
        raise UserError(f"GPU {index} cannot be used. {cause} {_REMEDY}")
    return device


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
