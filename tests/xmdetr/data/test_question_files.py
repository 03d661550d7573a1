import json

import pytest

from mdetr.errors import UserError
from xmdetr.data.question_files import read_questions
from xmdetr.data.question_table import QuestionTable
from xmdetr.data.records import NamedBox, Question

TEXT = "Is the red car old?"
CLEAN = Question("07", "5.jpg", TEXT, "no", "attr", None, [NamedBox((0.1, 0.2, 0.5, 1), [(7, 14)])])
SCENE = {"width": 100, "height": 50, "objects": {"9": {"x": 10, "y": 10, "w": 40, "h": 40}}}


def converted(row=(), box=()):
    image = {"id": 1, "questionId": "07", "file_name": "5.jpg", "width": 100, "height": 50}
    image |= {"caption": TEXT, "answer": "no", "question_type": "attr"}
    named = {"image_id": 1, "bbox": [10, 10, 40, 40], "tokens_positive": [[7, 14]]}
    return {"images": [image | dict(row)], "annotations": [named | dict(box)]}


def published(**changes):
    entry = {"question": TEXT, "imageId": "5", "answer": "no", "types": {"semantic": "attr"}}
    return {"07": entry | {"annotations": {"question": {"2:4": "9"}}} | changes}


@pytest.mark.parametrize(
    "content",
    [
        converted(),
        "\ufeff\r\n" + json.dumps(converted(), indent=1).replace("\n", "\r\n"),
        converted({"id": "1", "width": "100", "height": 50.0}),
        converted({"answer": " no ", "question_type": "Attr ", "file_name": " 5.jpg"}),
        converted({"caption": f"  {TEXT} "}, {"tokens_positive": [[9, 16]]}),
        converted(box={"bbox": [10, 10, 40, 42]}),
    ],
)
def test_mdetr_layout_as_people_save_it(save, content):
    assert list(read_questions(save("q.json", content))) == [CLEAN]


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"imageId": 5, "question": f" {TEXT}\n", "semantic": None},
        {"imageId": "5.jpg", "annotations": {"question": {"2:4": 9}}},
        {"annotations": None, "semantic": [{"operation": "select", "argument": "red car (9)"}]},
    ],
)
def test_gqa_layout_gives_the_same_record(save, changes):
    path, graphs = save("q.json", published(**changes)), save("g.json", {"5": SCENE})
    assert list(read_questions(path, [graphs])) == [CLEAN]


def test_no_boxes_in_a_file_is_not_an_empty_scene(save):
    for content in (published(), converted() | {"annotations": []}):
        assert next(read_questions(save("q.json", content))).boxes is None


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ({}, "has no questions"),
        ({"images": [], "annotations": []}, "has no questions"),
        (published(question=" "), "question 07 is empty"),
        (published(question="a" * 1001), "question 07 has over 1,000 characters"),
        (published(imageId=None), "question 07: .*imageId"),
        (published(types={"semantic": "colour"}), "question 07 has the type 'colour'"),
        ({"images": converted()["images"] * 2}, "two questions have the id 07"),
        (converted() | {"images": converted()["images"] * 2}, "two images have the id 1"),
        (converted(box={"image_id": 2}), "no box's image_id"),
        (converted(box={"bbox": [200, 10, 40, 40]}), "1 of 1 boxes .* question 07"),
        (converted(box={"bbox": [60, 10, 90, 40]}), "x, y, width, height"),
        (converted(box={"bbox": [0.1, 0.2, 0.4, 0.8]}), "in pixels"),
        (converted(box={"bbox": [10, 10, -5, 40]}), "outside their picture"),
        (converted({"width": 0}), "outside their picture"),
        (converted(box={"tokens_positive": [[7, 40]]}), "spans outside their text"),
        (converted(box={"tokens_positive": [[6, 7]]}), "spans outside their text"),
    ],
)
def test_bad_questions_are_refused_with_file_and_place(save, content, message):
    with pytest.raises(UserError, match=f"q.json.*{message}"):
        list(read_questions(save("q.json", content)))


def test_a_few_stray_boxes_are_left_out_and_reported(save, warnings):
    content = converted(box={"bbox": [200, 10, 40, 40]})
    content["annotations"] += converted()["annotations"] * 30
    (question,) = read_questions(save("q.json", content))
    assert question.boxes == CLEAN.boxes * 30 and "1 of 31 boxes" in warnings.text


@pytest.mark.parametrize(
    ("content", "message"),
    [(published(), "those of its split"), (converted(), "not in GQA's own layout")],
)
def test_scene_graphs_that_give_nothing_are_refused(save, content, message):
    with pytest.raises(UserError, match=message):
        list(read_questions(save("q.json", content), [save("g.json", {"6": SCENE})]))


def test_a_table_gives_back_its_records_and_follows_its_files(save, tmp_path):
    files = [(save("a.json", converted()), ()), (save("b.json", published(imageId="6")), ())]
    table = QuestionTable(files, tmp_path)
    assert [table[0], table[1]] == [CLEAN, Question("07 (file 2)", "6.jpg", TEXT, "no", "attr")]
    assert (table.pictures, list(table.picture_numbers)) == (["5.jpg", "6.jpg"], [0, 1])
    assert table.spelling_counts["old?"] == 2
    save("b.json", published(answer=""))
    changed = QuestionTable(files, tmp_path)
    assert changed.fingerprint != table.fingerprint
    with pytest.raises(UserError, match=r"question 07 \(file 2\) has no answer"):
        changed.require_answers()


def test_a_refused_file_is_not_cached(save, tmp_path):
    path = save("q.json", converted(box={"bbox": [200, 10, 40, 40]}))
    for _ in range(2):
        with pytest.raises(UserError, match="outside their picture"):
            QuestionTable([(path, ())], tmp_path)


def test_real_gqa_with_scene_graphs_matches_mdetrs_conversion(real_data):
    def essence(question):
        # MDETR's converter repeats a box for each mention, and takes "Who i" for "Who".
        named = {(box.xyxy, start) for box in question.boxes for start, _ in box.spans}
        return question.id, question.picture, question.text, question.answer, named

    graphs = [real_data / "gqa/val_scene_graphs.json"]
    ours = list(read_questions(real_data / "gqa/val_questions.json", graphs))
    theirs = read_questions(real_data / "annotations/finetune_gqa_val_balanced.json")
    assert len(ours) == 44 and list(map(essence, ours)) == list(map(essence, theirs))


@pytest.mark.parametrize("lang", ["en", "de", "pt", "ru", "id", "bn", "ko", "zh"])
def test_real_xgqa_loads_whole(real_data, lang):
    folder = real_data / "annotations/fewshot" / lang
    sizes = [len(list(read_questions(folder / f"{split}.json"))) for split in ("train_1", "dev")]
    assert sizes == [27, 1422]
