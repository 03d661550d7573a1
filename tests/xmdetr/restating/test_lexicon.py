import pytest
from hypothesis import given
from hypothesis import strategies as st

from xmdetr.restating.lexicon import Lexicon
from xmdetr.restating.spelling import plain, tidied

DICTIONARIES = {
    "de": {"is": ["ist"], "the": ["die"], "table": ["Tisch"], "red": ["rote"], "what": ["was"]},
    "ko": {"chair": ["의자"], "what": ["무엇"]},
    "zh": {"fire": ["火"], "car": ["车"], "train": ["火车"]},
}
LEXICON = Lexicon(DICTIONARIES, ["is", "the", "table", "red", "what", "was", "die", "laptop"])


def read(question, **settings):
    return LEXICON.read(plain(tidied(question)), **settings)


@pytest.mark.parametrize(
    ("question", "english"),
    [
        *[("TISCH?", "table"), ("roten", "red"), ("Holztisch", "table"), ("의자는", "chair")],
        *[("那是火车吗？", "train"), ("ein Laptop", "laptop"), ("Ti\u200bsch", "table")],
    ],
)
def test_an_entry_is_found_inflected_compounded_or_unspaced(question, english):
    assert read(question).matches[0].english == english


def test_the_language_is_told_from_the_words():
    assert read("Was ist die rote Tisch?").lang == "de"
    assert not read("Was ist die?").is_english
    assert read("What is the Labradoodle?").is_english
    unknown = read("Wat is de kleur van de auto?")
    assert unknown.lang is None and not unknown.is_english
    assert not read("Tisch", without="de").matches


@given(st.text(st.characters(exclude_categories=["Cs"]) | st.sampled_from("火车 tischİ'-")))
def test_any_text_is_read_with_each_character_in_its_place(text):
    tidy = tidied(text)
    assert len(plain(tidy)) <= len(tidy)
    assert all(0 <= m.start < m.end <= len(tidy) and 0 < m.score <= 1 for m in read(text).matches)
