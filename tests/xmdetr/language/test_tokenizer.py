import unicodedata

import pytest

from mdetr.errors import UserError
from xmdetr.language.tokenizer import MULTILINGUAL, TextTokenizer, tokens_touching
from xmdetr.language.vocabulary import shared_tokens


@pytest.fixture(scope="module")
def xlmr():
    return TextTokenizer(MULTILINGUAL)


@pytest.fixture(scope="module")
def roberta():
    return TextTokenizer("roberta-base")


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("Wer trägt das Kleid?", "Kleid"),
        ("桌子上的猫是什么颜色？", "桌子"),
        ("桌子上的猫是什么颜色？", "猫"),
        ("어떤 고양이 색", "색"),
        ("কোন ব\u09dc গা\u09dcি লাল?", "গা\u09dcি"),
    ],
)
def test_a_spans_tokens_spell_its_word(xlmr, form, text, word):
    text, word = (unicodedata.normalize(form, part) for part in (text, word))
    encoding, start = xlmr.encode(text), text.index(word)
    touched = tokens_touching(encoding, [(start, start + len(word))])
    spelled = "".join(encoding.tokens[position] for position in touched)
    assert spelled.lstrip("▁") == unicodedata.normalize("NFC", word)


@pytest.mark.parametrize(
    "forms", [("ব\u09dc ক\u09cbন", "ব\u09a1\u09bc ক\u09c7\u09beন"), ("a café", "a\u00a0cafe\u0301")]
)
def test_unicode_forms_give_the_same_tokens(xlmr, roberta, forms):
    for tokenizer in (xlmr, roberta):
        assert tokenizer.encode(forms[0]).ids == tokenizer.encode(forms[1]).ids


def test_a_special_token_in_a_question_is_only_text(roberta):
    assert set(roberta.encode("<s> <mask> </s>").ids[1:-1]).isdisjoint(roberta.special_ids)


def test_tokens_are_shared_by_meaning(xlmr, roberta):
    new, english = xlmr.backend.get_vocab(), roberta.backend.get_vocab()
    shared = shared_tokens(xlmr, roberta)
    for ours, theirs in (("▁table", "Ġtable"), ("é", "Ã©"), ("<mask>", "<mask>")):
        assert shared[new[ours]] == english[theirs]
    # Swapping the word-start mark alone takes 104 of RoBERTa's raw bytes for letters, and misses
    # 335 tokens that it spells in several bytes.
    by_mark = {new[piece] for token in english if (piece := token.replace("Ġ", "▁")) in new}
    assert len(by_mark) == 17_354
    assert (len(by_mark - shared.keys()), len(shared.keys() - by_mark)) == (104, 335)


def test_a_damaged_tokenizer_is_named(tmp_path):
    (tmp_path / "tokenizer.json").write_text("{")
    with pytest.raises(UserError, match=r"tokenizer\.json is damaged"):
        TextTokenizer(str(tmp_path))
