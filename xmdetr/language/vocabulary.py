"""Which tokens of two vocabularies mean the same."""

from tokenizers import decoders, models

from xmdetr.language.tokenizer import TextTokenizer

_BROKEN_CHARACTER = "\N{REPLACEMENT CHARACTER}"


def shared_tokens(new: TextTokenizer, english: TextTokenizer) -> dict[int, int]:
    """English token ids by new token id."""
    if new.definition == english.definition:
        return {token: token for token in range(new.size)}
    texts = token_ids_by_text(new).items()
    if isinstance(english.backend.model, models.WordPiece):
        special = dict(zip(new.special_ids, english.special_ids, strict=True))
        pieces = {token: _word_piece(text, english) for text, token in texts}
        return {token: piece for token, piece in pieces.items() if piece is not None} | special
    english_ids = token_ids_by_text(english)
    return {token: english_ids[text] for text, token in texts if text in english_ids}


def _word_piece(text: str, english: TextTokenizer) -> int | None:
    """BERT marks the inside of a word, and may have no capitals.

    It has rows for other scripts' letters too, which mean nothing to an English model.
    """
    if not text.isascii():
        return None
    piece = english.backend.normalizer.normalize_str(text.strip())
    return english.backend.token_to_id(f"##{piece}" if text[:1].isalnum() else piece)


def token_ids_by_text(tokenizer: TextTokenizer) -> dict[str, int]:
    """The text that each token stands for, with a space in front where it starts a word.

    RoBERTa stores bytes and writes that space as `Ġ`; XLM-R stores characters and writes `▁`.
    """
    vocabulary = sorted(tokenizer.backend.get_vocab().items(), key=lambda item: item[1])
    if not isinstance(tokenizer.backend.decoder, decoders.ByteLevel):
        return {piece.replace("▁", " "): token for piece, token in vocabulary}
    texts = ((tokenizer.backend.decoder.decode([piece]), token) for piece, token in vocabulary)
    return {text: token for text, token in texts if _BROKEN_CHARACTER not in text}
