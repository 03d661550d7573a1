"""A multilingual encoder's lower layers, joined by a linear map to the English model."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from mdetr.errors import UserError
from mdetr.models.text import build_text_encoder
from mdetr.weights import Weights, assign_weights, weights_hash
from xmdetr.language.pretrained import read_encoder, read_text_config

MAP_NAME = "bridge_map"
_LOWER_SHARE = 2 / 3  # 8 of 12 layers
_RIDGE = 0.1  # of a typical feature's variance


def depth(config: Any) -> int:
    return int(config.num_hidden_layers * _LOWER_SHARE)


def lower_layers(multilingual: str, english_width: int) -> tuple[Any, str]:
    """As an encoder of their own, which holds the map too, and their hash."""
    whole = read_text_config(multilingual)
    config = replace(whole, num_hidden_layers=depth(whole))
    with torch.device("meta"):
        encoder = build_text_encoder(config)
    weights, path = _lower_weights(multilingual, config.num_hidden_layers)
    assign_weights(encoder, weights, str(path))
    encoder.add_module(MAP_NAME, _identity(config.hidden_size, english_width))
    return encoder, weights_hash(weights)


def swap_lower_layers(text_encoder: Any, multilingual: str) -> str:
    """Swap in the embeddings and lower layers of `multilingual`, and return their hash."""
    own, config = text_encoder.config, read_text_config(multilingual)
    if config.num_attention_heads != own.num_attention_heads:
        raise UserError(f"{multilingual} is not shaped like the text encoder. Use another recipe.")
    weights, path = _lower_weights(multilingual, depth(own))
    lower, width = _prefixes(depth(own)), own.hidden_size
    upper = {k: v for k, v in text_encoder.state_dict().items() if not k.startswith(lower)}
    text_encoder.embeddings.word_embeddings = nn.Embedding(config.vocab_size, width, device="meta")
    assign_weights(text_encoder, weights | upper, str(path))
    first_upper = text_encoder.encoder.layer[depth(own)]
    first_upper.add_module(MAP_NAME, _identity(width, width))
    first_upper.register_forward_pre_hook(_cross)
    return weights_hash(weights)


@contextmanager
def lower_layers_only(text_encoder: Any) -> Iterator[None]:
    layers = text_encoder.encoder.layer
    text_encoder.encoder.layer = layers[: depth(text_encoder.config)]
    try:
        yield
    finally:
        text_encoder.encoder.layer = layers


def moments(multilingual: Tensor, english: Tensor) -> Tensor:
    """What `fit_map` needs of aligned states [words, width]. Those of several batches add up."""
    inputs = nn.functional.pad(multilingual.double(), (0, 1), value=1)
    return inputs.T @ torch.cat([inputs, english.double()], 1)


@torch.no_grad()
def fit_map(linear: nn.Linear, summed_moments: Tensor) -> None:
    """Ridge regression, with the bias left free."""
    gram, cross = summed_moments.tensor_split([len(summed_moments)], 1)
    spread = (gram.diagonal() - gram[-1].square() / gram[-1, -1])[:-1]
    penalty = nn.functional.pad(torch.full_like(spread, _RIDGE) * spread.median(), (0, 1))
    solution = torch.linalg.solve(gram + penalty.diag(), cross)
    linear.weight.copy_(solution[:-1].T)
    linear.bias.copy_(solution[-1])


def _prefixes(num_layers: int) -> tuple[str, ...]:
    return ("embeddings.", *(f"encoder.layer.{number}." for number in range(num_layers)))


def _lower_weights(multilingual: str, num_layers: int) -> tuple[Weights, Path]:
    stored, path = read_encoder(multilingual)
    return {k: v for k, v in stored.items() if k.startswith(_prefixes(num_layers))}, path


def _identity(in_width: int, out_width: int) -> nn.Linear:
    linear = nn.Linear(in_width, out_width)
    nn.init.eye_(linear.weight)
    return linear


def _cross(layer: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    return (layer.get_submodule(MAP_NAME)(inputs[0]).float(), *inputs[1:])
