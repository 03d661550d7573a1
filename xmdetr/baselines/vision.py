"""A baseline's frozen picture encoder, with the stages that the feature cache expects."""

import re
from typing import Any

import torch
from torch import Tensor, nn
from transformers import CLIPVisionModel, ViTModel

from mdetr.errors import UserError
from mdetr.models.backbone import Backbone
from mdetr.models.freezing import specialise_backbone
from mdetr.models.standardising import Standardiser
from mdetr.pictures import normalise
from xmdetr.baselines.config import BaselineConfig
from xmdetr.downloads import model_file
from xmdetr.files import read_json
from xmdetr.vqa.stock import pretrained

# A pack's hash covers the weights' names, which `transformers` 5 changed. These turn them back.
_VIT_NAMES = (
    (r"^layers\.", "encoder.layer."),
    (r"\.q_proj\.", ".attention.query."),
    (r"\.k_proj\.", ".attention.key."),
    (r"\.v_proj\.", ".attention.value."),
    (r"\.o_proj\.", ".output.dense."),
    (r"\.mlp\.fc1\.", ".intermediate.dense."),
    (r"\.mlp\.fc2\.", ".output.dense."),
)
_CLIP_NAMES = ((r"^(?!vision_model\.)", "vision_model."),)


class _Patches(nn.Module):
    """A ViT's or CLIP's last patch states."""

    def __init__(self, name: str, size: int) -> None:
        super().__init__()
        kind = read_json(model_file(name, "config.json"), dict[str, Any]).get("model_type")
        if kind == "vit":
            self.body = pretrained(ViTModel, name, add_pooling_layer=False)
        elif kind in ("clip", "clip_vision_model"):
            self.body = pretrained(CLIPVisionModel, name)
        else:
            raise UserError(f"{name} is a {kind}. Give a ViT, a CLIP, or timm_<name>.")
        self.channels, self._side = (
            self.body.config.hidden_size,
            size // self.body.config.patch_size,
        )
        if not self._side:
            raise UserError(f"{name}'s patches are over {size} pixels wide. Raise --picture_size.")
        colours = read_json(model_file(name, "preprocessor_config.json"), dict[str, Any])
        self._mean, self._std = colours["image_mean"], colours["image_std"]
        self.body.register_state_dict_post_hook(_use_stored_names)

    def forward(self, pixels: Tensor) -> Tensor:
        states = self.body(normalise(pixels, self._mean, self._std), interpolate_pos_encoding=True)
        return states.last_hidden_state[:, 1:].mT.unflatten(2, (self._side, self._side))


def _use_stored_names(body: Any, weights: dict[str, Tensor], prefix: str, _metadata: Any) -> None:
    for key in [key for key in weights if key.startswith(prefix)]:
        name = key.removeprefix(prefix)
        for pattern, stored in _VIT_NAMES if isinstance(body, ViTModel) else _CLIP_NAMES:
            name = re.sub(pattern, stored, name)
        weights[prefix + name] = weights.pop(key)


class Vision(nn.Module):
    def __init__(self, config: BaselineConfig) -> None:
        super().__init__()
        self._grid, self._has_regions = config.grid, config.backbone is None
        self.backbone: Any = nn.Identity() if config.backbone is None else _backbone(config)
        self.backbone.requires_grad_(False)
        self.channels: int = getattr(self.backbone, "channels", config.region_width)
        self.scaler = Standardiser(self.channels)

    def place(self, device: torch.device) -> None:
        if isinstance(self.backbone, Backbone):
            specialise_backbone(self.backbone, device)

    def encode_picture(self, pixels: Tensor, rough: bool = False) -> Tensor:
        with torch.autocast(pixels.device.type, enabled=False):
            return self.backbone(
                normalise(pixels) if isinstance(self.backbone, Backbone) else pixels
            )

    def project(self, features: Tensor) -> Tensor:
        """To [cells, channels + 4], which end in each cell's corners, as regions do already."""
        if self._has_regions:
            return features
        if 0 < self._grid < features.shape[1]:
            features = nn.functional.adaptive_avg_pool2d(features, self._grid)
        edges = torch.linspace(0, 1, features.shape[1] + 1, device=features.device)
        starts, ends = (
            torch.cartesian_prod(e, e).view(-1, 2).flip(1) for e in (edges[:-1], edges[1:])
        )
        return torch.cat([features.flatten(1).T, starts, ends], 1)


def _backbone(config: BaselineConfig) -> Any:
    name = str(config.backbone)
    if "/" in name and not name.startswith("timm/"):
        return _Patches(name, config.picture_size)
    try:
        return Backbone(name, pretrained=True)
    except (OSError, RuntimeError) as error:
        raise UserError(
            f"Could not get pretrained weights for {name} ({type(error).__name__}). Choose "
            "another --backbone, or check the network."
        ) from None
