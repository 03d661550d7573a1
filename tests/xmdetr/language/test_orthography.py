import pytest

from xmdetr.language.orthography import WORD, Casing, lookup_form, whole_words


@pytest.mark.parametrize(
    "forms", [("ব\u09dc", "ব\u09a1\u09bc"), ("ক\u09cbন", "ক\u09c7\u09beন"), ("Tür", "TU\u0308R")]
)
def test_unicode_forms_are_one_word(forms):
    assert len({lookup_form(form) for form in forms}) == 1
    assert WORD.findall(" ".join(forms)) == list(forms)


def test_german_nouns_and_unseen_compounds_get_their_capital():
    casing = Casing(["Rot ist der Tisch, die Tu\u0308r ist rot."])
    assert casing("rot tür küchentisch unbekannt") == "rot Tür Küchentisch unbekannt"


def test_elsewhere_only_names_do():
    casing = Casing(["ela viu o rio de Lisboa e a casa velha"] * 5000 + ["ela leu a Mesa e a Casa"])
    assert casing("lisboa mesa casa") == "Lisboa mesa casa"


@pytest.mark.parametrize(
    ("lang", "cased"),
    [("de", "der große Tisch Plastikflasche"), ("id", "the meja kuda"), ("pt", "mesa rosa Brasil")],
)
def test_casing_learned_from_real_text(real_data, lang, cased):
    lines = (real_data / f"text/{lang}.txt").read_text("utf-8").splitlines()
    assert Casing(lines)(cased.lower()) == cased


@pytest.mark.parametrize(
    ("text", "spans", "words"),
    [("Wer trägt das Kleid?", [(0, 1), (15, 17)], "Wer Kleid"), ("桌子上的猫", [(0, 2)], "桌子")],
)
def test_spans_grow_to_whole_words_where_a_script_has_them(text, spans, words):
    assert whole_words(text, spans) == words
