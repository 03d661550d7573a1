"""A key or an id that is there twice never loses one of its values in silence."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdetr.errors import UserError
from xmdetr.data.answers import AnswerList
from xmdetr.data.captions import read_captions
from xmdetr.data.question_files import read_questions
from xmdetr.data.regions import RegionFeatures
from xmdetr.data.requests import read_requests
from xmdetr.files import parse_json

TEXT = st.text('a{}":\\ü\n', max_size=4)
VALUES = st.recursive(
    TEXT | st.integers(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return tmp_path / name

    return write


@given(st.dictionaries(TEXT, VALUES, min_size=1, max_size=3))
def test_a_repeated_key_is_found_however_it_is_spelt(content):
    text, key = json.dumps(content, ensure_ascii=False), next(iter(content))
    assert parse_json(f"[{text},\n{text}]".encode(), list, "f") == [content, content]
    with pytest.raises(UserError) as refused:
        parse_json(f"[{text},\n{text[:-1]},\n{json.dumps(key)} : 0}}]".encode(), list, "f")
    assert str(refused.value).startswith(f"f, line 3: the key {key!r} is there twice")


def test_scene_graphs_may_overlap_only_where_they_agree(save):
    questions = save("q.json", {"1": {"question": "Why?", "imageId": "5"}})
    one, other = (
        save(f"{n}.json", {"5": {"width": n, "height": 9, "objects": {}}}) for n in (8, 9)
    )
    assert len(list(read_questions(questions, [one, one]))) == 1
    with pytest.raises(UserError, match=r"8.json, .*9.json: .* picture '5' is there twice"):
        list(read_questions(questions, [one, other]))


def test_two_annotations_of_a_vqa_question(save):
    rows = [{"question_id": 1, "multiple_choice_answer": a, "answers": []} for a in ("yes", "no")]
    save("mscoco_val2014_annotations.json", {"annotations": rows})
    with pytest.raises(UserError, match=r"annotations.json: question '1' is there twice"):
        list(read_questions(save("OpenEnded_mscoco_val2014_questions.json", {"questions": []})))


@pytest.mark.parametrize(
    ("read", "content", "what"),
    [
        (AnswerList.read, {"yes": 0, "yes ": 1, "unknown": 2}, "the answer 'yes'"),
        (read_requests, {"picture": "a", "Image": "b", "question": "?"}, "the key 'picture'"),
        (read_requests, '{"picture": "a", "question": "?", "question": "!"}', "the key 'question'"),
        (
            lambda path: read_captions(path, "de", None, "train", ()),
            {"images": [{"id": 1, "file_name": name} for name in "ab"], "annotations": []},
            "the image id '1'",
        ),
        (lambda path: RegionFeatures([path]), "25\t1\n25\t2\n", "the row of picture '25'"),
    ],
)
def test_two_spellings_or_rows_of_one_thing(save, read, content, what):
    with pytest.raises(UserError, match=f"mine.json.*: {what} is there twice"):
        read(save("mine.json", content))
