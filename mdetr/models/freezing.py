"""Making the frozen parts of a model fast."""

from copy import deepcopy

import torch
from torch import nn

from mdetr.models import cpu_kernels
from mdetr.models.attention import Attention
from mdetr.models.mdetr import Mdetr

_LARGEST_COPY_BYTES = 200e6  # RoBERTa's word table, and not XLM-R's


def is_frozen(module: nn.Module) -> bool:
    return not any(parameter.requires_grad for parameter in module.parameters())


def specialise(model: Mdetr, device: torch.device, dtype: torch.dtype) -> None:
    """Move the model to `device` and rewrite its frozen weights for speed. This is one-way.

    Frozen matrices are stored in `dtype`, which saves autocast a copy at every use. What trains,
    the norms, the heads and the backbone that answers stay in fp32.
    """
    on_cpu = device.type == "cpu" and torch.backends.mkldnn.is_available()
    in_cpu_bf16 = on_cpu and dtype == torch.bfloat16 and cpu_kernels.has_bf16()
    only_answers, backbone = is_frozen(model), model.backbone
    if is_frozen(backbone):
        backbone.fold_norms()
    backbone.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    if is_frozen(backbone):
        if dtype != torch.float32 and not only_answers:
            model.rough_backbone = deepcopy(backbone).to(dtype)
            if in_cpu_bf16 and backbone.is_foldable:
                cpu_kernels.use_cpu_kernels(model.rough_backbone, fuse_activations=True)
        if on_cpu and backbone.is_foldable:
            cpu_kernels.use_cpu_kernels(backbone, fuse_activations=True)
    for stage in (model.text_encoder, model.resizer, model.encoder, model.decoder):
        for module in stage.modules():
            if isinstance(module, nn.Linear | Attention) and is_frozen(module):
                module.to(dtype)
    model.to(device)
    if device.type == "cpu":
        _leave_mapped_files(model)
        embeddings = model.text_encoder.embeddings
        # From here on, a pass that learns keeps its states in `dtype`, which saves many copies.
        embeddings.register_forward_hook(lambda _, __, s: s.to(dtype) if s.requires_grad else s)
    if in_cpu_bf16 and is_frozen(model.text_encoder):
        cpu_kernels.use_cpu_kernels(model.text_encoder, fuse_activations=False)
    if in_cpu_bf16 and only_answers:
        for layer in (*model.encoder.layers, *model.decoder.layers):
            cpu_kernels.use_cpu_kernels(layer, fuse_activations=True)


def _leave_mapped_files(model: nn.Module) -> None:
    """While one tensor lives in a checkpoint file, every page read from it stays resident."""
    for tensor in (*model.parameters(), *model.buffers()):
        if tensor.dtype == torch.float32 and tensor.nbytes < _LARGEST_COPY_BYTES:
            tensor.data = tensor.data.clone()
