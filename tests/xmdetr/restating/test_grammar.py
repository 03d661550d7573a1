from collections import Counter
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdetr.errors import UserError
from xmdetr.data.locations import dictionary_files
from xmdetr.data.written_questions import KINDS, written_question
from xmdetr.restating.grammar import Grammar, Reordering, grammar_file, read_grammar
from xmdetr.restating.imitation import Imitator
from xmdetr.restating.spelling import english_words, plain
from xmdetr.restating.word_classes import Part

PACKAGED = "de pt ru id bn ko zh es fr ar hi ja tr vi sw".split()  # noqa: SIM905


def grammar_of(lang):
    return read_grammar(grammar_file(dictionary_files((), lang)[0]))


def usual_order(lang, question, shown):
    words, grammar, random = english_words(question), grammar_of(lang), Random(0)
    orders = (Reordering(grammar, words, random).slots() for _ in range(60))
    kept = (
        " ".join(words[s] for s in o if isinstance(s, int) and words[s] in shown) for o in orders
    )
    return Counter(kept).most_common(1)[0][0]


@pytest.mark.parametrize(
    ("lang", "question", "order"),
    [
        ("ko", "Is the man holding a cup?", "man cup holding"),
        ("ko", "What is the man near the car holding?", "car near man what holding"),
        ("ja", "Is the cup to the left of the plate?", "cup plate left"),
        ("zh", "What color is the cup behind the plate?", "plate behind cup what color"),
        ("zh", "Who is holding the cup?", "who holding cup"),
        ("id", "Is the red cup large?", "cup red large"),
        ("de", "What is the cup on?", "on what cup"),
        ("hi", "What color is the cup, red or blue?", "cup color red blue"),
    ],
)
def test_the_facts_give_a_languages_order(lang, question, order):
    assert usual_order(lang, question, order.split()) == order


@given(st.sampled_from(PACKAGED), st.sampled_from(KINDS), st.integers())
def test_no_word_with_a_meaning_is_lost_or_doubled(lang, kind, seed):
    words = english_words(written_question(kind, random := Random(seed)))
    order = Reordering(grammar_of(lang), words, random)
    meaningful = (Part.NOUN, Part.ADJECTIVE, Part.VERB, Part.ASKING)
    wanted = [place for place, part in enumerate(order.parts) if part in meaningful]
    assert sorted(slot for slot in order.slots() if slot in wanted) == wanted


@given(
    st.lists(
        st.sampled_from(
            ["is", "the", ",", "or", "of", "left", "that", "red", "cup", "what", "ice", "cream"]
        ),
        min_size=1,
    ),
    st.integers(),
)
def test_any_run_of_words_is_imitated_with_a_source_for_each(words, seed):
    dictionary = {"red": ["Rot"], "ice cream": ["冰淇淋"], "the": [""], "of": ["의"], ",": ["、"]}
    made = Imitator(dictionary, Grammar())(words, Random(seed))
    assert len(made.sources) == len(words) and made.text == plain(made.text)
    sources = (made.text[slice(*span)] for span in made.sources)
    assert all(own in ("rot", "red") for w, own in zip(words, sources, strict=True) if w == "red")


@pytest.mark.parametrize("line", ["verb_last = 2", "verb-last = 1", "verb_last: 1"])
def test_a_wrong_grammar_file_is_named(tmp_path, line):
    (tmp_path / "en-it.toml").write_text(line)
    with pytest.raises(UserError, match=r"en-it\.toml.*formats\.md"):
        read_grammar(tmp_path / "en-it.toml")


def test_a_grammar_file_from_windows_reads_the_same(tmp_path):
    (tmp_path / "a.toml").write_bytes(
        '\ufeffverb_last = 1\r\n\r\nyes_no_last = ["か"]\r\n'.encode()
    )
    assert read_grammar(tmp_path / "a.toml") == Grammar(verb_last=1, yes_no_last=("か",))
