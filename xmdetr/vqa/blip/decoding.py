"""Writing BLIP's answer token by token, freely or within a list."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from xmdetr.language.tokenizer import TextTokenizer
from xmdetr.vqa.answering_model import Ranking
from xmdetr.vqa.blip.network import Blip, Memory

LONGEST_FREE_ANSWER = 10  # in tokens


@dataclass(frozen=True)
class _Draft:
    row: int
    tokens: tuple[int, ...]
    probability: float


class Decoder:
    """Greedy. A runner-up takes another first token, and goes on greedily from there."""

    def __init__(
        self, tokenizer: TextTokenizer, start: int, end: int, answers: Iterable[str] | None
    ) -> None:
        self._tokenizer, self._start, self._end = tokenizer, start, end
        # Of spellings that BLIP cannot tell apart, the first in lower case wins.
        listed = sorted(answers or (), key=lambda text: (text.islower(), text), reverse=True)
        self._texts = {self.spelt(text)[1:]: text for text in reversed(listed)}
        following = defaultdict(set)
        for tokens in self._texts:
            for length, token in enumerate(tokens):
                following[tokens[:length]].add(token)
        self._allowed = {prefix: sorted(tokens) for prefix, tokens in following.items()}

    def spelt(self, answer: str) -> tuple[int, ...]:
        return (self._start, *self._tokenizer.encode(answer).ids[1:-1], self._end)

    def first_logits(self, network: Blip, memory: Memory) -> Tensor:
        """[questions, the tokens that an answer can start with]."""
        start = torch.full((len(memory.keep), 1), self._start, device=memory.keep.device)
        states = network.decode(start, memory)[:, 0]
        return torch.stack(self._logits(network, states, [()] * len(states)))

    def rankings(self, network: Blip, memory: Memory, logits: Tensor, top: int) -> list[Ranking]:
        """From `first_logits`."""
        drafts = [
            draft
            for row, own in enumerate(logits.cpu())
            for draft in self._extended(_Draft(row, (), 1), own, top)
        ]
        while waiting := [n for n, draft in enumerate(drafts) if not self._is_whole(draft)]:
            # A step that the list leaves no choice in needs no model.
            forced = [n for n in waiting if len(self._allowed.get(drafts[n].tokens, ())) == 1]
            for number in forced:
                (drafts[number],) = self._extended(drafts[number], torch.zeros(1), 1)
            if not forced:
                steps = self._next_logits(network, memory, [drafts[n] for n in waiting])
                for number, own in zip(waiting, steps, strict=True):
                    (drafts[number],) = self._extended(drafts[number], own.cpu(), 1)
        found: list[Ranking] = [[] for _ in logits]
        for draft in drafts:
            found[draft.row].append((self._text(draft.tokens), draft.probability))
        return [[first, *sorted(rest, key=lambda one: -one[1])] for first, *rest in found]

    def _next_logits(self, network: Blip, memory: Memory, drafts: list[_Draft]) -> list[Tensor]:
        longest, device = max(len(draft.tokens) for draft in drafts), memory.keep.device
        rows = [[self._start, *d.tokens, *[self._end] * (longest - len(d.tokens))] for d in drafts]
        states = network.decode(
            torch.tensor(rows, device=device), memory.of([d.row for d in drafts])
        )
        last = states[range(len(drafts)), [len(draft.tokens) for draft in drafts]]
        return self._logits(network, last, [draft.tokens for draft in drafts])

    def _logits(
        self, network: Blip, states: Tensor, prefixes: list[tuple[int, ...]]
    ) -> list[Tensor]:
        """For each prefix, those of the tokens that can follow it."""
        if not self._allowed:
            return list(network.logits(states))
        tokens = sorted(set().union(*(self._allowed[prefix] for prefix in set(prefixes))))
        logits = network.logits(states, torch.tensor(tokens, device=states.device))
        columns = {p: np.searchsorted(tokens, self._allowed[p]) for p in set(prefixes)}
        return [own[columns[prefix]] for own, prefix in zip(logits, prefixes, strict=True)]

    def _extended(self, draft: _Draft, logits: Tensor, top: int) -> list[_Draft]:
        chances, places = logits.softmax(0).topk(min(top, len(logits)))
        tokens = self._allowed.get(draft.tokens, range(len(logits)))
        return [
            _Draft(draft.row, (*draft.tokens, tokens[place]), draft.probability * chance)
            for chance, place in zip(chances.tolist(), places.tolist(), strict=True)
        ]

    def _is_whole(self, draft: _Draft) -> bool:
        is_cut = not self._allowed and len(draft.tokens) == LONGEST_FREE_ANSWER
        return is_cut or draft.tokens[-1] == self._end

    def _text(self, tokens: tuple[int, ...]) -> str:
        return self._texts.get(tokens) or self._tokenizer.backend.decode(list(tokens))
