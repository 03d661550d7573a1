import pytest

from mdetr.config import UNIFIED_HEAD
from mdetr.errors import UserError
from xmdetr.data.answers import AnswerList


@pytest.mark.parametrize("split_heads", [True, False])
def test_a_collected_list_survives_its_file(save, split_heads):
    pairs = [("obj", "yes"), ("attr", "red"), (None, "red"), (None, "cat"), ("rel", "unknown")]
    answers = AnswerList.collect(pairs, split_heads)
    assert AnswerList.read(save("a.json", answers.as_published())).by_head == answers.by_head
    head, wanted = ("rel", ["cat"]) if split_heads else (UNIFIED_HEAD, ["cat", "red", "yes"])
    assert answers.by_head[head] == [*wanted, "unknown"]


@pytest.mark.parametrize(("answer", "number"), [("yes", 0), ("Yes.", 0), ("TV", 1), ("zebra", 3)])
def test_an_answer_finds_its_class_however_it_was_typed(answer, number):
    assert AnswerList({"obj": ["yes", "TV", "tv", "unknown"]}).class_of("obj", answer) == number


@pytest.mark.parametrize(
    "content", [{}, {"a": 0, "unknown": 2}, {"unknown": 0, "a": 1}, {"answer_obj": {"unknown": 0}}]
)
def test_a_list_with_gaps_or_without_unknown_last_is_refused(save, content):
    with pytest.raises(UserError, match=r"a\.json.*numbered from 0"):
        AnswerList.read(save("a.json", content))


def test_mdetrs_real_list(real_data):
    answers = AnswerList.read(real_data / "annotations/gqa_answer2id_by_type.json")
    assert answers.sizes == {"obj": 3, "attr": 403, "rel": 1594, "global": 111, "cat": 678}
