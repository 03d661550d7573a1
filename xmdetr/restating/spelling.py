"""The one spelling in which a restater reads questions and dictionaries, and writes English."""

import unicodedata

import regex

from xmdetr.language.code_switching import Span
from xmdetr.language.orthography import WORD, capitalised

ENGLISH_WORD = regex.compile(rf"{WORD.pattern}|,")
# Invisible marks, and the vowel signs that most writers of Arabic leave out.
_OPTIONAL = regex.compile(r"[\p{Cf}\u064b-\u0652\u0640]")
_PARTING = regex.compile(r"[^\w'-]|(?<!\w)['-]|['-](?!\w)")


def tidied(text: str) -> str:
    """As it was typed, but in one Unicode form and with single spaces."""
    return " ".join(unicodedata.normalize("NFKC", _OPTIONAL.sub("", text)).split())


def plain(tidy: str) -> str:
    """Without capitals or punctuation. Each character keeps its place."""
    lower = tidy.lower()
    if len(lower) != len(tidy):  # İ
        lower = "".join(character.lower()[0] for character in tidy)
    return _PARTING.sub(" ", lower.replace("’", "'")).rstrip()


def english_words(question: str) -> list[str]:
    return ENGLISH_WORD.findall(question.lower().replace("’", "'"))


def english_question(words: list[str]) -> tuple[str, list[Span]]:
    """With the place of each word."""
    text, spans = "", []
    for word in words:
        text += " " * bool(text and word != ",")
        spans.append((len(text), len(text) + len(word)))
        text += word
    return f"{capitalised(text)}?", spans
