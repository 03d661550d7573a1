"""VQA, COCO-QA and bottom-up features."""

import base64
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdetr.errors import UserError
from xmdetr.data.question_files import read_questions
from xmdetr.data.question_table import QuestionTable
from xmdetr.data.regions import RegionFeatures
from xmdetr.data.vqa_accuracy import normalised, vqa_accuracy


@pytest.mark.parametrize(
    ("matches", "score"), [(0, 0), (1, 0.3), (2, 0.6), (3, 0.9), (4, 1), (10, 1)]
)
def test_accuracy_by_the_number_of_matches(matches, score):
    assert vqa_accuracy("Two.", ["2"] * matches + ["3"] * (10 - matches)) == pytest.approx(score)


@given(st.lists(st.sampled_from("xyz"), min_size=10, max_size=10))
def test_accuracy_is_the_mean_over_leaving_one_out(people):
    scores = [min((people[:n] + people[n + 1 :]).count("x") / 3, 1) for n in range(10)]
    assert vqa_accuracy("x", people) == pytest.approx(np.mean(scores))


@pytest.mark.parametrize(
    ("answer", "form"),
    [
        *(("The Dog.", "dog"), ("3.5", "3.5"), ("a.m.", "am"), ("1,000", "1000"), ("none", "0")),
        *(("ten", "10"), ("eleven", "eleven"), ("dont know", "don't know"), ("its", "its")),
        *(("t-shirt", "t shirt"), ("red, white", "red white"), ("black/white", "black white")),
        *(("an\tapple\n", "apple"), ("10:30", "10:30"), ("man's", "man's"), ("yes!", "yes")),
        ("couldnt've", "couldn't've"),
    ],
)
def test_normalisation(answer, form):
    assert normalised(answer) == form


def test_vqa_has_choices_only_if_its_file_does_and_new_annotations_are_noticed(tmp_path):
    asked = [{"question_id": n, "image_id": 25, "question": "How many?"} for n in (1, 2)]
    asked[1]["multiple_choices"] = ["1", 2]
    file = tmp_path / "MultipleChoice_mscoco_val2014_questions.json"
    file.write_text(json.dumps({"questions": asked}))
    assert QuestionTable([(file, ())], tmp_path)[0].answer is None
    label = {"multiple_choice_answer": "2", "answers": [{"answer": "2"}, {"answer": "two"}] * 5}
    labels = {"annotations": [label | {"question_id": n} for n in (2, 1)]}
    (tmp_path / "mscoco_val2014_annotations.json").write_text(json.dumps(labels))
    table = QuestionTable([(file, ())], tmp_path)
    assert (table[0].choices, table[1].choices) == (None, ["1", "2"])
    assert (table[0].picture, len(table[0].human_answers)) == (
        "val2014/COCO_val2014_000000000025.jpg",
        10,
    )


def test_cocoqa_lines_belong_together(tmp_path):
    (folder := tmp_path / "train").mkdir()
    columns = {"questions": "what is it", "answers": "hot dog", "img_ids": "6415", "types": "0"}
    for name, line in columns.items():
        (folder / f"{name}.txt").write_text(f"{line}\r\n\r\n", "utf-8-sig")
    (question,) = read_questions(folder)
    assert (question.picture, question.answer) == (
        "train2014/COCO_train2014_000000006415.jpg",
        "hot dog",
    )
    (folder / "answers.txt").write_text("hill\ntrain\n")
    with pytest.raises(UserError, match=r"answers\.txt has 2"):
        list(read_questions(folder / "questions.txt"))


def test_the_real_samples_load(real_data):
    vqa = real_data / "vqa_v2/no_photos/v2_OpenEnded_mscoco_train2014_questions.json"
    assert [len(list(read_questions(p))) for p in (vqa, real_data / "cocoqa/test")] == [1000, 2000]
    one, other = (
        RegionFeatures([file])["n100552.jpg"] for file in (real_data / "bottom_up").iterdir()
    )
    assert one.shape == (36, 2052) and np.array_equal(one, other) and 0.99 < one[:, -4:].max() <= 1


def test_both_column_layouts_give_the_same_regions(tmp_path):
    boxes, features = (base64.b64encode(np.float32(x)).decode() for x in ([0, 0, 100, 25], [7, 8]))
    rows = {"6": ["25", 200, 100], "10": ["COCO_val2014_000000000025", 100, 200, "", "", "", ""]}
    for name, row in rows.items():
        line = "\t".join(map(str, [*row, 1, boxes, features]))
        (tmp_path / name).write_text(
            f"{line}\r\n\r\n26{line[line.index(chr(9)) : -6]}", "utf-8-sig"
        )
        regions = RegionFeatures([tmp_path / name])
        assert regions["val2014/COCO_val2014_000000000025.jpg"].tolist() == [
            [7, 8, 0, 0, 0.5, 0.25]
        ]
        with pytest.raises(UserError, match=r"line 3: .*cut short"):
            regions["26.jpg"]
        with pytest.raises(UserError, match="no row for 1 of the pictures"):
            regions.require(["25.jpg", "27.jpg"], "questions.json")
