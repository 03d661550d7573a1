"""Which tokens of two vocabularies mean the same."""

from tokenizers import decoders

from xmdetr.language.tokenizer import TextTokenizer

_BROKEN_CHARACTER = "\N{REPLACEMENT CHARACTER}"


def shared_tokens(new: TextTokenizer, english: TextTokenizer) -> dict[int, int]:
    """English token ids by new token id."""
    if new.definition == english.definition:
        return {token: token for token in range(new.size)}
    english_ids = token_ids_by_text(english)
    shared = token_ids_by_text(new).items()
    return {token: english_ids[text] for text, token in shared if text in english_ids}


def token_ids_by_text(tokenizer: TextTokenizer) -> dict[str, int]:
    """The text that each token stands for, with a space in front where it starts a word.

    RoBERTa stores bytes and writes that space as `Ġ`; XLM-R stores characters and writes `▁`.
    """
    vocabulary = sorted(tokenizer.backend.get_vocab().items(), key=lambda item: item[1])
    if not isinstance(tokenizer.backend.decoder, decoders.ByteLevel):
        return {piece.replace("▁", " "): token for piece, token in vocabulary}
    texts = ((tokenizer.backend.decoder.decode([piece]), token) for piece, token in vocabulary)
    return {text: token for text, token in texts if _BROKEN_CHARACTER not in text}
