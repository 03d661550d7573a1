"""Multiple choice: the fused vector attends over the candidate answers that the file gives."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from xmdetr.language.tokenizer import TextTokenizer
from xmdetr.language.tokens import Tokens, pad_tokens

_WIDTH = 128


class ChoiceHead(nn.Module):
    """Candidates are read as words, so that they need not be in the answer list."""

    def __init__(self, tokenizer: TextTokenizer, width: int) -> None:
        super().__init__()
        self._tokenizer = tokenizer
        self.words, self.query = nn.Embedding(tokenizer.size, _WIDTH), nn.Linear(width, _WIDTH)

    def forward(self, fused: Tensor, choices: Sequence[Sequence[str]]) -> Tensor:
        """Logits [questions, most choices], at minus infinity on padding."""
        texts = (choice for offered in choices for choice in offered)
        tokens = pad_tokens([self._tokenizer.encode(text).ids[1:-1] or [0] for text in texts])
        ids, keep = tokens.ids.to(fused.device), tokens.keep.to(fused.device)
        keys = Tokens(ids, keep).mean(self.words(ids)).split(list(map(len, choices)))
        queries = self.query(fused) * _WIDTH**-0.5
        scores = [own @ query for own, query in zip(keys, queries, strict=True)]
        return pad_sequence(scores, batch_first=True, padding_value=-torch.inf)
