import unicodedata
from collections import Counter

import pytest

from mdetr.errors import UserError
from xmdetr.data.question_files import read_questions
from xmdetr.files import PACKAGED
from xmdetr.language.dictionary import coverage, read_dictionaries
from xmdetr.language.orthography import WORD, lookup_form

LANGUAGES = ["de", "pt", "ru", "id", "bn", "ko", "zh"]
WORDS = Counter(WORD.findall("is the ice cream by the big door"))
CLEAN = "door\tTür\nbig\tsehr groß\ndoor\tTor\nthe\t∅\n"


@pytest.fixture
def read(tmp_path):
    def dictionary(*texts, casing=str):
        paths = [tmp_path / f"wörter{number}.txt" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text.encode())
        return read_dictionaries(paths, WORDS, casing)

    return dictionary


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff# mine\r\n\r\n" + CLEAN.replace("\n", " \r\n"),
        CLEAN.replace("\t", " ", 2),
        CLEAN.replace("door", "DOOR").replace(" ", "\u00a0 ") + CLEAN + "zebra\tZebra",
        unicodedata.normalize("NFD", CLEAN),
        '"' + CLEAN.strip().replace("\t", '"\t"').replace("\n", '"\n"') + '"',
        CLEAN.replace("\t", ";").replace("\n", ";\n;;\n"),
        *(CLEAN.replace("\t", mark) for mark in (" \t ", "\t\t", ",", ", ", " = ", ": ", " - ")),
    ],
)
def test_a_dictionary_as_people_save_it(read, text):
    assert read(text) == {"door": ["Tür", "Tor"], "big": ["sehr groß"], "the": [""]}


def test_both_forms_of_a_bengali_word_are_one(read):
    assert read("big\tব\u09dc\nbig\tব\u09a1\u09bc") == {"big": ["ব\u09a1\u09bc"]}


def test_files_add_up_and_only_a_lower_case_one_is_recased(read):
    merged = read("ice cream\tEis\nbig\tgroß", "door tür\nice eis", casing=str.title)
    assert merged == {"ice cream": ["Eis"], "big": ["groß"], "door": ["Tür"], "ice": ["Eis"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing\n", "has no entries"),
        ("door\tTür\nbig\n", "line 2: 'big'"),
        ("door\tTür\tTor", "line 1"),
        ("door\t" + "a" * 200, "at most 200 characters"),
        ("Tür\tdoor\ngroß\tbig", "Put the English word first"),
        ("zebra\tZebra", "under 5% .* for a start: the, "),
    ],
)
def test_a_bad_dictionary_is_refused(read, text, message):
    with pytest.raises(UserError, match=f"wörter0.txt.*{message}"):
        read(text)


@pytest.mark.parametrize("lang", LANGUAGES)
def test_packaged_dictionaries_load(lang):
    words = Counter(WORD.findall("what color is the table left of woman"))
    path = PACKAGED / f"dictionaries/en-{lang}.txt"
    assert coverage(read_dictionaries([path], words, str), words) == 1


@pytest.mark.parametrize("lang", LANGUAGES)
def test_packaged_and_muse_dictionaries_cover_real_questions(real_data, lang):
    questions = read_questions(real_data / "annotations/fewshot/en/dev.json")
    words = Counter(lookup_form(word) for one in questions for word in WORD.findall(one.text))
    for folder in (PACKAGED, real_data):
        dictionary = read_dictionaries([folder / f"dictionaries/en-{lang}.txt"], words, str)
        assert coverage(dictionary, words) > 0.99
