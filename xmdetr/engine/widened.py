"""bf16 matrix products on a CPU that has no instructions for them."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode


class WidenedProducts(TorchFunctionMode):
    """Multiply in fp32 and round the result, as such hardware does. PyTorch's own way is slow."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func in (Tensor.matmul, torch.addmm) and all(a.dtype == torch.bfloat16 for a in args):
            return func(*(a.float() for a in args), **kwargs or {}).bfloat16()
        return func(*args, **kwargs or {})
