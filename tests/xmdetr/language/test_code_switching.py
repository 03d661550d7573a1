from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xmdetr.language.code_switching import CodeSwitcher, scheduled_ratio

TEXT = "Is the ice cream on Tom’s table?"
GERMAN = {"is": ["ist"], "the": ["das"], "ice cream": ["Eis"], "on": ["auf"], "table": ["Tisch"]}
CHINESE = {"is": [""], "the": [""], "ice cream": ["冰淇淋"], "on": ["在"], "table": ["桌子"]}


@pytest.mark.parametrize(
    ("dictionary", "text", "named"),
    [
        ({}, TEXT, "ice cream"),
        (GERMAN | {"tom's": ["Toms"]}, "Ist das Eis auf Toms Tisch?", "Eis"),
        (GERMAN | {"is": [""]}, "Das Eis auf Tom’s Tisch?", "Eis"),
        (CHINESE | {"?": ["？"]}, "冰淇淋在Tom’s桌子？", "冰淇淋"),
    ],
)
def test_switched_text_is_cased_and_spaced_like_the_language(dictionary, text, named):
    switched = CodeSwitcher(dictionary)(TEXT, 1, Random(0), [(7, 16)])
    assert switched.text == text and text[slice(*switched.carry((7, 16)))] == named


MEANINGS = {"the": ["", "这"], "red": ["ganz rot", "红"], "car": ["Auto", "汽车"], "on": [""]}


@given(
    st.lists(st.sampled_from([*MEANINGS, "zebra"]), min_size=1, max_size=8),
    st.floats(0, 1),
    st.integers(0, 999),
)
def test_a_span_lands_on_its_word_or_its_translation(words, ratio, seed):
    place = seed % len(words)
    start = sum(len(word) + 1 for word in words[:place])
    span = (start, start + len(words[place]))
    switcher = CodeSwitcher(MEANINGS | {"red car": ["Feuerwehr"]})
    switched = switcher(" ".join(words) + "?", ratio, Random(seed), [span])
    landed = switched.text[slice(*switched.carry(span))]
    assert landed and landed in (words[place], *MEANINGS.get(words[place], []))
    assert switched.text == " ".join(switched.text.split())


@pytest.mark.parametrize(("progress", "swapped"), [(0, 3), (0.5, 7), (1, 10)])
def test_the_share_of_swapped_words_follows_the_schedule(progress, swapped):
    switched = CodeSwitcher({"a": ["x", "y"]})("a " * 10, scheduled_ratio(progress), Random(0))
    assert switched.text.count("a") == 10 - swapped and {"x", "y"} <= set(switched.text)
