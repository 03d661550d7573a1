"""Making the frozen parts of a model fast."""

import torch
from torch import nn

from mdetr.models import cpu_kernels
from mdetr.models.attention import Attention
from mdetr.models.mdetr import Mdetr


def is_frozen(module: nn.Module) -> bool:
    return not any(parameter.requires_grad for parameter in module.parameters())


def specialise(model: Mdetr, device: torch.device, dtype: torch.dtype) -> None:
    """Move the model to `device` and rewrite its frozen weights for speed. This is one-way.

    Frozen matrices are stored in `dtype`, which saves autocast a copy at every use. What
    trains, the norms and the heads stay in fp32.
    """
    if is_frozen(model.backbone):
        model.backbone.fold_norms()
    model.backbone.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    stages = (model.backbone, model.text_encoder, model.resizer, model.encoder, model.decoder)
    for stage in stages:
        for module in stage.modules():
            if isinstance(module, nn.Linear | nn.Conv2d | Attention) and is_frozen(module):
                module.to(dtype)
    model.to(device)
    if device.type == "cpu" and dtype == torch.bfloat16 and cpu_kernels.are_available():
        if is_frozen(model.backbone) and model.backbone.is_foldable:
            cpu_kernels.use_cpu_kernels(model.backbone, fuse_activations=True)
        if is_frozen(model.text_encoder):
            cpu_kernels.use_cpu_kernels(model.text_encoder, fuse_activations=False)
        if is_frozen(model):
            for layer in (*model.encoder.layers, *model.decoder.layers):
                cpu_kernels.use_cpu_kernels(layer, fuse_activations=True)
