"""Pfeiffer adapters, with the arithmetic and weight names of the `adapters` library.

That library needs transformers 4, whose model loading can run code (CVE-2026-4372).
"""

from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from xmdetr.files import write_json

ADAPTER_NAME = "lm_adapter"
DEFAULT_REDUCTION = 16
_STARTING_STD = 0.02
_PFEIFFER = {
    **{"mh_adapter": False, "output_adapter": True, "non_linearity": "relu"},
    **{"original_ln_before": True, "original_ln_after": True, "residual_before_ln": True},
}


class _Bottleneck(nn.Module):
    def __init__(self, width: int, reduction_factor: int) -> None:
        super().__init__()
        narrow = max(1, width // reduction_factor)
        self.adapter_down = nn.Sequential(nn.Linear(width, narrow), nn.ReLU())
        self.adapter_up = nn.Linear(narrow, width)
        for linear in self.modules():
            if isinstance(linear, nn.Linear):
                nn.init.normal_(linear.weight, std=_STARTING_STD)
                nn.init.zeros_(linear.bias)

    def forward(self, states: Tensor) -> Tensor:
        return self.adapter_up(self.adapter_down(states))


class _AdaptedOutput(nn.Module):
    """The end of a layer's feed-forward block. Its one norm is applied twice."""

    def __init__(self, output: Any, adapter: _Bottleneck) -> None:
        super().__init__()
        self.dense, self.LayerNorm = output.dense, output.LayerNorm
        self.adapters = nn.ModuleDict({ADAPTER_NAME: adapter})

    def forward(self, widened: Tensor, residual: Tensor) -> Tensor:
        states = self.dense(widened) + residual
        return self.LayerNorm(self.adapters[ADAPTER_NAME](self.LayerNorm(states)) + states)


def add_adapter(text_encoder: Any, reduction_factor: int, silent: bool = False) -> None:
    """A `silent` adapter changes nothing until it has trained."""
    for layer in text_encoder.encoder.layer:
        adapter = _Bottleneck(text_encoder.config.hidden_size, reduction_factor)
        if silent:
            nn.init.zeros_(adapter.adapter_up.weight)
        layer.output = _AdaptedOutput(layer.output, adapter)
    text_encoder.eval()


def is_adapter_key(key: str) -> bool:
    return f".adapters.{ADAPTER_NAME}." in key


def save_adapter(text_encoder: Any, reduction_factor: int, folder: Path) -> None:
    """In both of the forms that the library's `load_adapter` reads."""
    description = {
        "config": _PFEIFFER | {"reduction_factor": reduction_factor},
        "hidden_size": text_encoder.config.hidden_size,
        "model_class": "RobertaModel",
        "model_type": "roberta",
        "name": ADAPTER_NAME,
    }
    write_json(folder / "adapter_config.json", description)
    weights = {k: v for k, v in text_encoder.state_dict().items() if is_adapter_key(k)}
    (folder / "adapter.safetensors").write_bytes(safetensors.torch.save(weights))
    torch.save(weights, folder / "pytorch_adapter.bin")
