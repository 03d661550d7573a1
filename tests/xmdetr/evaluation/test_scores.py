import numpy as np
import pytest
import torch

from xmdetr.data.records import NamedBox, Question
from xmdetr.evaluation.box_ap import box_ap
from xmdetr.evaluation.scores import interval, true_answers
from xmdetr.streams.captions.recall import recall_scores

BOX = (0.0, 0.0, 0.5, 0.5)


def half_right(pictures, questions_each):
    questions = [
        Question(f"{picture}/{number}", str(picture), "?", "yes")
        for picture in range(pictures)
        for number in range(questions_each)
    ]
    given = {one.id: "yes" if int(one.picture) % 2 else "no" for one in questions}
    return questions, given, true_answers(questions)


def test_the_interval_is_that_of_pictures_however_many_questions_each_has():
    margin = 196 * (0.25 / 400) ** 0.5
    assert interval(half_right(400, 1)) == pytest.approx([50 - margin, 50 + margin], abs=0.5)
    assert interval(half_right(400, 10)) == pytest.approx(interval(half_right(400, 1)))


def test_languages_on_the_same_pictures_do_not_narrow_the_interval():
    assert interval(*[half_right(50, 2)] * 3) == pytest.approx(interval(half_right(50, 2)))


@pytest.mark.parametrize(
    ("on_box", "on_nothing", "wanted"),
    [
        ([(*BOX, 0.9)], [], (100, 100, 100)),
        ([], [], (0, 0, 0)),
        ([(0, 0, 0.5, 0.31, 0.9)], [], (30, 100, 0)),
        ([(*BOX, 0.5)], [(*BOX, 0.9)], (50, 50, 50)),
        ([(*BOX, 0.9)], [(*BOX, 0.5)], (100, 100, 100)),
    ],
)
def test_box_ap(on_box, on_nothing, wanted):
    boxes = {"box": [NamedBox(BOX, [(0, 1)])], "nothing": [], "never annotated": None}
    questions = [Question(key, "p", "?", boxes=named) for key, named in boxes.items()]
    found = {"box": np.array(on_box), "nothing": np.array(on_nothing)}
    assert tuple(box_ap(questions, found).values()) == pytest.approx(wanted)


def test_recall_counts_any_caption_of_the_picture_and_each_picture_once():
    pictures = torch.tensor([0, 0, 1, 2])
    image = torch.eye(3)[pictures]
    new = torch.tensor([[1, 0, 0], [1, 0.1, 0], [0, 1, 0], [1, 0, 0.5]])
    scores = recall_scores({"image": image, "new": new, "en": new}, pictures)
    assert (scores["text_to_picture_r1"], scores["text_to_picture_r5"]) == (75, 100)
    assert scores["picture_to_text_r1"] == scores["text_to_text_r1"] == 100
    assert scores["mean_reciprocal_rank"] == pytest.approx((100 + 87.5 + 100) / 3)


@pytest.mark.parametrize("value", [1.0, torch.nan])
def test_a_collapsed_model_recalls_nothing(value):
    vectors = dict.fromkeys(("image", "new"), torch.full((12, 4), value))
    scores = recall_scores(vectors, torch.arange(12))
    assert scores["picture_to_text_r10"] == scores["text_to_picture_r10"] == 0
    assert "text_to_text_r1" not in scores
