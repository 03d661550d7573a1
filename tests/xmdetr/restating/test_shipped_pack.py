"""xmdetr:multilingual itself. The questions are model-written, and are in no training data."""

import pytest

from xmdetr.constants import SHIPPED_PACK
from xmdetr.vqa.restate_pack import stored_restater
from xmdetr.vqa.sources import find_pack

CAR_COLOUR = {
    "de": "Welche Farbe hat das Auto?",
    "pt": "Qual é a cor do carro?",
    "ru": "Какого цвета машина?",
    "id": "Apa warna mobil itu?",
    "bn": "গাড়িটি কোন রঙের?",
    "ko": "자동차는 무슨 색입니까?",
    "zh": "汽车是什么颜色的？",
    "es": "¿De qué color es el coche?",
    "fr": "De quelle couleur est la voiture ?",
    "ar": "ما لون السيارة؟",
    "hi": "कार किस रंग की है?",
    "ja": "車は何色ですか？",
    "tr": "Araba ne renk?",
    "vi": "Chiếc ô tô có màu gì?",
    "sw": "Gari lina rangi gani?",
}


@pytest.fixture(scope="module")
def restater():
    return stored_restater(find_pack(SHIPPED_PACK))


def test_each_language_is_told_and_restated(restater):
    found = restater.restate(list(CAR_COLOUR.values()))
    assert [one.lang for one in found] == list(CAR_COLOUR)
    assert restater.languages.keys() == CAR_COLOUR.keys()
    assert all("color" in one.english and " car" in one.english for one in found), found


@pytest.mark.parametrize("question", ["Jakiego koloru jest pies?", "Welke kleur heeft de hond?"])
def test_a_language_without_a_dictionary_is_restated_but_not_named(restater, question):
    (found,) = restater.restate([question])
    assert found.lang is None and "color" in found.english and "dog" in found.english


def test_english_passes_unchanged(restater):
    asked = ["what's that", "Is the Labradoodle asleep?", "How many people are there?"]
    for lang in (None, "de"):
        assert [one.english for one in restater.restate(asked, lang)] == asked


def test_case_marks_and_neighbours_change_nothing(restater):
    question = "Ist der Hund links von der Frau?"
    (alone,) = restater.restate([question])
    variants = [question.upper(), question.lower()[:-1], f" {question} ", "?", "hund " * 100]
    found = restater.restate([*variants, *CAR_COLOUR.values()])
    assert {one.english for one in found[:3]} == {alone.english}


def test_english_words_lead_back_to_the_users_own(restater):
    for question, own in (("Wo ist der Hund?", "Hund"), ("那只狗在哪里？", "狗")):
        (found,) = restater.restate([question])
        start = found.english.index("dog")
        assert own in found.own_words([(start, start + 3)]) and found.own_words([]) == ""
        assert len(found.own_words([(start, start + 3)])) <= len(own) + 1


def test_it_is_small_and_never_learnt_from_xgqa():
    pack = find_pack(SHIPPED_PACK)
    assert sum(file.stat().st_size for file in pack.folder.iterdir()) < 40e6
    names = {one["name"] for s in pack.manifest.history for one in s["data"] if "Q" in one["what"]}
    assert names == {"train_questions.txt", "xMDETR's question generator"}
    assert not pack.seen_pictures() | pack.validation_pictures()
    assert "xGQA's test questions" in (pack.folder / "README.md").read_text("utf-8")
