"""A multilingual encoder's lower layers, joined by a linear map to the English upper ones."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from mdetr.errors import UserError
from mdetr.weights import assign_weights, weights_hash
from xmdetr.language.pretrained import read_encoder, read_text_config

MAP_NAME = "bridge_map"
_LOWER_SHARE = 2 / 3  # 8 of 12 layers
_RIDGE = 0.1  # of a typical feature's variance


def build_bridge(text_encoder: Any, multilingual: str) -> str:
    """Swap in the embeddings and lower layers of `multilingual`, and return their hash."""
    depth, width = _depth(text_encoder), text_encoder.config.hidden_size
    config, (stored, path) = read_text_config(multilingual), read_encoder(multilingual)
    if config.num_attention_heads != text_encoder.config.num_attention_heads:
        raise UserError(f"{multilingual} is not shaped like the text encoder. Use another recipe.")
    lower = lower_layer_prefixes(text_encoder)
    weights = {key: value for key, value in stored.items() if key.startswith(lower)}
    upper = {k: v for k, v in text_encoder.state_dict().items() if not k.startswith(lower)}
    text_encoder.embeddings.word_embeddings = nn.Embedding(config.vocab_size, width, device="meta")
    assign_weights(text_encoder, weights | upper, str(path))
    first_upper = text_encoder.encoder.layer[depth]
    linear = nn.Linear(width, width)
    nn.init.eye_(linear.weight)
    first_upper.add_module(MAP_NAME, linear)
    first_upper.register_forward_pre_hook(_cross)
    return weights_hash(weights)


def lower_layer_prefixes(text_encoder: Any) -> tuple[str, ...]:
    return ("embeddings.", *(f"encoder.layer.{number}." for number in range(_depth(text_encoder))))


@contextmanager
def lower_layers_only(text_encoder: Any) -> Iterator[None]:
    layers, depth = text_encoder.encoder.layer, _depth(text_encoder)
    text_encoder.encoder.layer = layers[:depth]
    try:
        yield
    finally:
        text_encoder.encoder.layer = layers


def moments(multilingual: Tensor, english: Tensor) -> Tensor:
    """What `fit_map` needs of aligned states [words, width]. Those of several batches add up."""
    inputs = nn.functional.pad(multilingual.double(), (0, 1), value=1)
    return inputs.T @ torch.cat([inputs, english.double()], 1)


@torch.no_grad()
def fit_map(text_encoder: Any, summed_moments: Tensor) -> None:
    """Ridge regression, with the bias left free."""
    gram, cross = summed_moments.split([len(summed_moments), len(summed_moments) - 1], 1)
    spread = (gram.diagonal() - gram[-1].square() / gram[-1, -1])[:-1]
    penalty = nn.functional.pad(torch.full_like(spread, _RIDGE) * spread.median(), (0, 1))
    solution = torch.linalg.solve(gram + penalty.diag(), cross)
    linear = text_encoder.encoder.layer[_depth(text_encoder)].get_submodule(MAP_NAME)
    linear.weight.copy_(solution[:-1].T)
    linear.bias.copy_(solution[-1])


def _depth(text_encoder: Any) -> int:
    return int(text_encoder.config.num_hidden_layers * _LOWER_SHARE)


def _cross(layer: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    return (layer.get_submodule(MAP_NAME)(inputs[0]).float(), *inputs[1:])
