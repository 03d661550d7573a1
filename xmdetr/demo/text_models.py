"""Small stand-ins for roberta-base and xlm-roberta-base, which mark words as those do."""

import string
from collections.abc import Iterable
from pathlib import Path

from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

from xmdetr.files import write_json
from xmdetr.language.tokenizer import ROBERTA_SPECIAL

_SPECIAL = list(ROBERTA_SPECIAL)


def write_english_encoder(folder: Path, words: Iterable[str]) -> None:
    """A byte-level tokenizer that knows these words whole, and a two-layer RoBERTa's config."""
    whole = sorted({form for word in words for form in (word, f"Ġ{word}")})
    pieces = dict.fromkeys([*_SPECIAL, *sorted(pre_tokenizers.ByteLevel.alphabet()), *whole])
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    tokenizer = Tokenizer(models.BPE(vocabulary, merges=[], ignore_merges=True))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    _save(tokenizer, folder)
    sizes = {"hidden_size": 64, "intermediate_size": 128, "vocab_size": len(vocabulary)}
    layers = {"num_hidden_layers": 2, "num_attention_heads": 2}
    write_json(folder / "config.json", {"model_type": "roberta", **sizes, **layers})


def write_multilingual_tokenizer(folder: Path, words: Iterable[str]) -> None:
    """A unigram tokenizer that knows these words whole, and spells out any other."""
    letters = f"▁{string.ascii_letters}{string.digits}{string.punctuation}äöüßÄÖÜ"
    pieces = [*_SPECIAL, *letters, *sorted({f"▁{word}" for word in words})]
    tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=3))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    _save(tokenizer, folder)


def _save(tokenizer: Tokenizer, folder: Path) -> None:
    tokenizer.add_special_tokens(_SPECIAL)
    tokenizer.post_processor = processors.RobertaProcessing(
        ("</s>", 2), ("<s>", 0), add_prefix_space=False
    )
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"))
