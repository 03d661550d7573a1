"""A large vocabulary's embeddings, of which only the rows in use are stored and trained.

V: tokens, R: rows that train, K: source rows a token, D: width.
"""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_RANDOM_STD = 0.02
_LOW_32_BITS = 0xFFFFFFFF
_ROWS_AT_ONCE = 4096


class NewEmbedding(nn.Module):
    """A token without a row of its own keeps its starting vector, which is computed on demand.

    That vector is `shares` [V, K] of the `sources` [V, K] rows of the base model's table, or
    random where all its shares are 0.
    """

    base: Tensor
    sources: Tensor
    shares: Tensor
    seed: Tensor
    token_ids: Tensor  # [R], the token of each row
    row_of_token: Tensor  # [V], -1 for a token without a row

    def __init__(self, base: Tensor, sources: Tensor, shares: Tensor, seed: int) -> None:
        super().__init__()
        self.register_buffer("base", base.detach(), persistent=False)
        self.register_buffer("sources", sources.int())
        self.register_buffer("shares", shares.float())
        self.register_buffer("seed", torch.tensor(seed & _LOW_32_BITS))
        self.set_rows(torch.zeros(0, dtype=torch.long), base.new_zeros(0, base.shape[1]))

    def set_rows(self, token_ids: Tensor, rows: Tensor) -> None:
        row_of_token = torch.full((len(self.sources),), -1)
        row_of_token[token_ids] = torch.arange(len(token_ids))
        self.register_buffer("token_ids", token_ids)
        self.register_buffer("row_of_token", row_of_token, persistent=False)
        self.rows = nn.Parameter(rows)

    def give_rows_to(self, tokens: Iterable[int]) -> None:
        """Let these tokens train too. No token's vector changes."""
        token_ids = torch.tensor(sorted({*tokens, *self.token_ids.tolist()}))
        self.set_rows(token_ids, self.vectors(token_ids))

    @torch.no_grad()
    def vectors(self, token_ids: Tensor) -> Tensor:
        """Like `forward` for many tokens [n], in bounded memory."""
        table = self.base.new_empty(len(token_ids), self.base.shape[1])
        for part, tokens in zip(
            table.split(_ROWS_AT_ONCE), token_ids.split(_ROWS_AT_ONCE), strict=True
        ):
            part.copy_(self(tokens))
        return table

    def forward(self, token_ids: Tensor) -> Tensor:
        """[...] to [..., D]."""
        if not len(self.rows):
            return self._starting_vectors(token_ids)
        rows = self.row_of_token[token_ids]
        trained = F.embedding(rows.clamp(min=0), self.rows)
        if rows.is_cpu and rows.min() >= 0:  # on a GPU, asking would cost more than it saves
            return trained
        return torch.where(rows[..., None] >= 0, trained, self._starting_vectors(token_ids))

    def _starting_vectors(self, token_ids: Tensor) -> Tensor:
        shares = self.shares[token_ids]
        copied = (F.embedding(self.sources[token_ids], self.base) * shares[..., None]).sum(-2)
        return torch.where(shares.any(-1, keepdim=True), copied, self._random_vectors(token_ids))

    def _random_vectors(self, token_ids: Tensor) -> Tensor:
        """A hash of seed, token and column. Packs rely on it never changing, as generators do."""
        width = self.base.shape[1]
        bits = token_ids[..., None] * width + torch.arange(width, device=token_ids.device)
        for _ in range(3):
            bits = ((bits ^ (bits >> 16) ^ self.seed) * 0x45D9F3B) & _LOW_32_BITS
        return ((bits >> 8).float() / 2**24 - 0.5) * (_RANDOM_STD * math.sqrt(12))


def copy_rows(sources: Tensor, shares: Tensor, source_of_token: dict[int, int]) -> None:
    """Make each of the given tokens start as a copy of one base row, in place."""
    tokens = torch.tensor(list(source_of_token))
    shares[tokens] = 0
    sources[tokens, 0], shares[tokens, 0] = torch.tensor(list(source_of_token.values())), 1.0
