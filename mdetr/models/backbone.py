"""The convolutional network that turns pixels into a feature map."""

from itertools import pairwise
from typing import Self

import timm
import torch
import torchvision
from timm.layers import BatchNormAct2d
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from mdetr.errors import UserError

NORM_EPS = 1e-5  # MDETR's, for every backbone
_TORCHVISION = ("resnet18", "resnet34", "resnet50", "resnet101", "resnet152")
_RESNET_LAYERS = ("conv1", "bn1", "relu", "maxpool", "layer1", "layer2", "layer3", "layer4")
# In these, a norm that is declared right after a convolution is that convolution's only reader.
_FOLDABLE = ("resnet", "efficientnet")


def timm_name(name: str) -> str:
    """Today's timm name for `timm_<name>`, including the retired `..._ns` spelling."""
    name = name.removeprefix("timm_").removeprefix("timm/")
    if name.startswith("tf_efficientnet") and name.endswith("_ns"):
        return f"{name.removesuffix('_ns')}.ns_jft_in1k"
    return name


def architecture_name(name: str) -> str:
    """The same for any two names that build the same layers."""
    return name if name in _TORCHVISION else f"timm_{timm_name(name).partition('.')[0]}"


class Backbone(nn.Module):
    """A torchvision ResNet or any timm model, with batch statistics that never change."""

    def __init__(self, name: str, pretrained: bool = False) -> None:
        super().__init__()
        self.body: nn.Module
        if name in _TORCHVISION:
            weights = "IMAGENET1K_V1" if pretrained else None
            resnet = torchvision.models.get_model(name, weights=weights)
            self.body = nn.Sequential()
            for layer in _RESNET_LAYERS:
                self.body.add_module(layer, resnet.get_submodule(layer))
            self.channels: int = resnet.fc.in_features
            self._family = "resnet"
        elif timm.is_model(timm_name(name)):
            body = timm.create_model(
                timm_name(name), pretrained=pretrained, features_only=True, out_indices=(-1,)
            )
            self.body, self.channels = body, body.feature_info.channels()[-1]
            entry = timm.models.model_entrypoint(timm_name(name))
            self._family = entry.__module__.rpartition(".")[2]
        else:
            raise UserError(f"Unknown backbone {name!r}. Use resnet101 or timm_<a timm model>.")
        for norm in self.modules():
            if isinstance(norm, nn.BatchNorm2d) and norm.running_var is not None:
                if pretrained:  # keeps what the weights were trained to compute
                    norm.running_var += norm.eps - NORM_EPS
                norm.eps, norm.num_batches_tracked = NORM_EPS, None
                norm.track_running_stats = False  # or loading would look for the counter
        self.eval()

    @property
    def is_foldable(self) -> bool:
        return self._family in _FOLDABLE

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    def forward(self, pixels: Tensor) -> Tensor:
        """Normalised [batch, 3, height, width] to [batch, channels, rows, columns]."""
        features = self.body(pixels)
        if isinstance(features, Tensor):
            return features
        channels_last = getattr(self.body, "output_fmt", None) == "NHWC"
        return features[-1].permute(0, 3, 1, 2) if channels_last else features[-1]

    @torch.no_grad()
    def fold_norms(self) -> None:
        """Merge each batch norm into its convolution. The weights cannot train afterwards."""
        if not self.is_foldable:
            return
        for parent in list(self.modules()):
            for (_, conv), (name, norm) in pairwise(list(parent.named_children())):
                if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                    assert norm.running_mean is not None and norm.running_var is not None
                    statistics = (norm.running_mean, norm.running_var, norm.eps)
                    conv.weight, conv.bias = fuse_conv_bn_weights(
                        conv.weight, conv.bias, *statistics, norm.weight, norm.bias
                    )
                    # timm's norm layer holds the activation too.
                    rest = norm.act if isinstance(norm, BatchNormAct2d) else nn.Identity()
                    parent.add_module(name, rest)
