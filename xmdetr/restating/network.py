"""The part of a restater that learns.

B: questions, S: their tokens, K: hints a token, T: English words, V: the English vocabulary.
"""

from dataclasses import dataclass

import msgspec
import torch
from torch import Tensor, nn
from torch.nn import functional as F

END = 0  # the word that starts and ends a question
_HEAD_WIDTH = 32
_PLACES = 256
_SPREAD = 0.3


class Sizes(msgspec.Struct, frozen=True):
    width: int = 256
    reading_layers: int = 2
    writing_layers: int = 3


@dataclass(frozen=True)
class Evidence:
    """All that is known of the questions."""

    states: Tensor  # [B, S, the encoder's width]
    keep: Tensor  # [B, S]
    hints: Tensor  # [B, S, K]: English words that the dictionary finds at each token
    scores: Tensor  # [B, S, K], and 0 where there is none


@dataclass(frozen=True)
class Memory:
    evidence: Evidence
    states: Tensor  # [B, S, width]
    words: Tensor  # [V, width]


class Network(nn.Module):
    """For each English word it points at the question, and favours what it finds there.

    That is the dictionary's entries, and the words whose meaning to the encoder is nearest. So a
    word that training hardly showed can still be written.
    """

    meanings: Tensor  # [V, the encoder's width], of unit length

    def __init__(self, sizes: Sizes, meanings: Tensor) -> None:
        super().__init__()
        width, (num_words, outer) = sizes.width, meanings.shape
        self.sizes = sizes
        self.register_buffer("meanings", meanings)
        self.words = nn.Parameter(torch.randn(num_words, width) * _SPREAD)
        self.word_bias = nn.Parameter(torch.zeros(num_words))
        self.from_meanings, self.from_states = (nn.Linear(outer, width) for _ in range(2))
        self.from_hints = nn.Linear(width + 1, width)
        self.places = nn.Parameter(_waves(width).repeat(3, 1, 1))  # forward, backward, English
        shape = (width, max(1, width // _HEAD_WIDTH), 3 * width, 0.0, "gelu", 1e-5, True, True)
        self.reading = nn.ModuleList(
            nn.TransformerEncoderLayer(*shape) for _ in range(sizes.reading_layers)
        )
        self.writing = nn.ModuleList(
            nn.TransformerDecoderLayer(*shape) for _ in range(sizes.writing_layers)
        )
        self.read_norm, self.written_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.pointer, self.merge = nn.Linear(width, width), nn.Linear(2 * width, width)
        self.trust = nn.Linear(width, 2)

    def add_words(self, meanings: Tensor) -> None:
        """They start as rare as the rarest that it has."""
        count, width = len(meanings), self.sizes.width
        self.meanings = torch.cat([self.meanings, meanings])
        self.words = nn.Parameter(torch.cat([self.words, torch.randn(count, width) * _SPREAD]))
        self.word_bias = nn.Parameter(
            torch.cat([self.word_bias, self.word_bias.min().repeat(count)])
        )

    def read(self, evidence: Evidence) -> Memory:
        keep, scores = evidence.keep, evidence.scores
        words = self.words + self.from_meanings(self.meanings * self.meanings.shape[1] ** 0.5)
        shares = scores.square() / (scores.square().sum(-1, keepdim=True) + 0.2)
        gloss = (F.embedding(evidence.hints, words) * shares[..., None]).sum(2)
        states = self.from_states(F.layer_norm(evidence.states, evidence.states.shape[-1:]))
        states = states + self.from_hints(torch.cat([gloss, 4 * scores.amax(-1, True)], -1))
        from_end = (keep.sum(1, keepdim=True) - keep.cumsum(1)).clamp(min=0)
        places = self.places[0, : keep.shape[1]] + F.embedding(from_end, self.places[1]).flip(-1)
        states = states + 0.5 * places
        for layer in self.reading:
            states = layer(states, src_key_padding_mask=~keep)
        return Memory(evidence, self.read_norm(states), words)

    def write(self, memory: Memory, written: Tensor, newest: int = 0) -> tuple[Tensor, Tensor]:
        """From the words so far [B, T], the next one's logits [B, T, V] and its log pointer
        [B, T, S]. With `newest`, only for so many last places."""
        evidence, length = memory.evidence, written.shape[1]
        states = F.embedding(written, memory.words) + self.places[2, :length]
        later = torch.ones(length, length, dtype=torch.bool, device=written.device).triu(1)
        for layer in self.writing:
            states = layer(states, memory.states, later, memory_key_padding_mask=~evidence.keep)
        states = self.written_norm(states[:, -newest:])
        scale = states.shape[-1] ** -0.5
        pointing = (self.pointer(states) @ memory.states.mT).float() * scale
        pointer = pointing.masked_fill(~evidence.keep[:, None], -1e4).log_softmax(-1)
        shares = pointer.exp()
        states = states + F.gelu(self.merge(torch.cat([states, shares @ memory.states], -1)))
        in_hints, in_meaning = (4 * F.softplus(self.trust(states).float() + 1)).split(1, -1)
        meant = F.normalize(shares @ evidence.states, dim=-1) * (3 * in_meaning)
        logits = F.linear(states * scale, memory.words) + F.linear(meant, self.meanings)
        bonus = ((shares * in_hints)[..., None] * evidence.scores[:, None]).flatten(2)
        hints = evidence.hints.flatten(1)[:, None].expand_as(bonus)
        return (logits.float() + self.word_bias).scatter_add(2, hints, bonus), pointer


def _waves(width: int) -> Tensor:
    angles = torch.arange(_PLACES)[:, None] * torch.logspace(0, -2, width // 2)
    return torch.cat([angles.sin(), angles.cos()], 1)
