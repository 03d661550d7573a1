"""BLIP's weights from `transformers`, run in stages so that no work is done twice.

B: questions, T: question tokens, A: answer tokens, C: picture cells, L: layers, D: width.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from mdetr.models.attention import attend
from mdetr.models.bert import CrossAttend, run_layers, take_over_layers
from mdetr.models.packing import lay_out
from mdetr.pictures import normalise


@dataclass(frozen=True)
class Memory:
    """Encoded questions, as the decoder's keys and values."""

    projected: Tensor  # [L, 2, B, T, D]
    keep: Tensor  # [B, T], False on padding

    def of(self, rows: list[int]) -> "Memory":
        return Memory(self.projected[:, :, rows], self.keep[rows])


class Blip(nn.Module):
    def __init__(self, stock: Any, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        self.backbone, self.text_encoder = stock.vision_model, stock.text_encoder
        self.decoder, self.head = stock.text_decoder.bert, stock.text_decoder.cls.predictions
        self._colours, self._heads = (mean, std), stock.config.text_config.num_attention_heads
        self._no_dropout = nn.Dropout(0)
        take_over_layers(self.text_encoder)
        take_over_layers(self.decoder)

    def encode_picture(self, pixels: Tensor, rough: bool = False) -> Tensor:
        """uint8 [batch, height, width, 3] to [batch, D, C, 1]."""
        states = self.backbone(pixel_values=normalise(pixels, *self._colours)).last_hidden_state
        return states.mT[..., None]

    def project(self, features: Tensor) -> Tensor:
        """To every layer's keys and values [L, 2, C, D], which cost as much as five questions."""
        return _keys_and_values(self.text_encoder, features[..., 0].T.contiguous())

    def read(self, words: Tensor, keep: Tensor, pictures: Sequence[Tensor] = ()) -> Tensor:
        """From word vectors [B, T, D] and one projected picture a question, or else none."""
        rows, encoder = lay_out(keep), self.text_encoder
        states = rows.pack(_placed(encoder, words), 0)
        if states.requires_grad and torch.is_autocast_enabled("cpu"):  # saves many copies
            states = states.to(torch.get_autocast_dtype("cpu"))
        cross = None
        if pictures:
            distinct = {id(picture): picture for picture in pictures}
            numbers = torch.tensor([list(distinct).index(id(picture)) for picture in pictures])
            owners = rows.pack(numbers[:, None].expand(keep.shape), 0)
            cross = self._by_picture(list(distinct.values()), owners)
        return rows.unpack(run_layers(encoder, states, rows.visibility(), cross))

    def remember(self, states: Tensor, keep: Tensor) -> Memory:
        return Memory(_keys_and_values(self.decoder, states), keep)

    def decode(self, token_ids: Tensor, memory: Memory) -> Tensor:
        """[B, A] to the states [B, A, D] from which `logits` gives each next token."""

        def cross(layer: int, queries: Tensor) -> Tensor:
            return self._attend(queries, memory.projected[layer], memory.keep[:, None])

        length = token_ids.shape[1]
        earlier = torch.ones(1, length, length, dtype=torch.bool, device=token_ids.device).tril()
        states = _placed(self.decoder, self.decoder.embeddings.word_embeddings(token_ids))
        return run_layers(self.decoder, states, earlier.expand(len(states), -1, -1), cross)

    def logits(self, states: Tensor, token_ids: Tensor | None = None) -> Tensor:
        """[..., D] to [..., the whole vocabulary], or just these tokens."""
        states, output = self.head.transform(states).float(), self.head.decoder
        weight, bias = output.weight, output.bias
        if token_ids is not None:
            weight, bias = weight[token_ids], bias[token_ids]
        with torch.autocast(states.device.type, enabled=False):  # bf16 logits would often tie
            return nn.functional.linear(states, weight, bias)

    def _by_picture(self, pictures: list[Tensor], owners: Tensor) -> CrossAttend:
        """All the tokens that look at one picture do so as one sequence."""
        counts = owners.flatten().bincount(minlength=len(pictures)).tolist()
        order = owners.flatten().argsort(stable=True).to(pictures[0].device)
        back = order.argsort()

        def cross(layer: int, queries: Tensor) -> Tensor:
            groups = queries.flatten(0, 1).index_select(0, order).split(counts)
            mixed = [
                self._attend(group[None], picture[layer, :, None], None)[0]
                for group, picture in zip(groups, pictures, strict=True)
            ]
            return torch.cat(mixed).index_select(0, back).view(queries.shape)

        return cross

    def _attend(self, queries: Tensor, projected: Tensor, visible: Tensor | None) -> Tensor:
        return attend(queries, projected[0], projected[1], visible, self._heads, self._no_dropout)


def _placed(model: Any, words: Tensor) -> Tensor:
    embeddings = model.embeddings
    return embeddings.LayerNorm(words + embeddings.position_embeddings.weight[: words.shape[1]])


def _keys_and_values(model: Any, states: Tensor) -> Tensor:
    layers = [layer.crossattention.self for layer in model.encoder.layer]
    projected = [linear(states) for layer in layers for linear in (layer.key, layer.value)]
    return torch.stack(projected).unflatten(0, (-1, 2))
