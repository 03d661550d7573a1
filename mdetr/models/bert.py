"""Running the layers of a BERT or RoBERTa that `transformers` has built.

Only its weights and feed-forward parts are used, so packed rows and our attention kernels do not
depend on how a release of `transformers` makes its masks.
"""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

from mdetr.models.attention import attend

# A layer's cross-attention, from the layer's number and its projected queries.
CrossAttend = Callable[[int, Tensor], Tensor]


class Layer(nn.Module):
    attention: Any
    crossattention: Any
    intermediate: nn.Module
    output: nn.Module

    def __init__(self, stock: nn.Module, number: int) -> None:
        super().__init__()
        self._number = number
        for name, part in stock.named_children():
            self.add_module(name, part)

    def forward(self, states: Tensor, visible: Tensor, cross: CrossAttend | None) -> Tensor:
        own = self.attention.self
        query, key, value = own.query(states), own.key(states), own.value(states)
        mixed = attend(query, key, value, visible, own.num_attention_heads, own.dropout)
        states = self.attention.output(mixed, states)
        if cross:
            mixed = cross(self._number, self.crossattention.self.query(states))
            states = self.crossattention.output(mixed, states)
        return self.output(self.intermediate(states), states)


def take_over_layers(model: Any) -> None:
    """The weights keep their names. From here on, only `run_layers` can run the model."""
    layers = model.encoder.layer
    model.encoder.layer = nn.ModuleList(Layer(one, number) for number, one in enumerate(layers))


def run_layers(
    model: Any, states: Tensor, visible: Tensor, cross: CrossAttend | None = None
) -> Tensor:
    """`visible` is [rows, queries, keys], or [rows, 1, keys] if all queries see the same."""
    for layer in model.encoder.layer:
        states = layer(states, visible, cross)
    return states
