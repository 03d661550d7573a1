import pytest
import torch
from PIL import Image

import xmdetr
from xmdetr import UserError

QUESTION = "What color is the circle?"


@pytest.fixture(scope="module")
def model(english_run):
    return xmdetr.load(english_run, precision="fp32", device="cpu")


def test_an_answer_has_boxes_in_pixels_with_their_words(model, world):
    picture = Image.open(world / "images/scene0.jpg").resize((640, 320))
    answer = model.answer(picture, QUESTION, min_score=0)
    assert answer.text in ("red", "green", "blue", "yellow") and 0 < answer.probability <= 1
    assert list(answer.logits) == ["type", "obj", "rel", "attr", "cat", "global"]
    assert [box.score for box in answer.boxes] == sorted(b.score for b in answer.boxes)[::-1]
    left, top, right, bottom = answer.boxes[0].xyxy
    assert 0 <= left < right <= 640 and 0 <= top < bottom <= 320 and right > 64
    assert "circle" in answer.boxes[0].words


def test_a_picture_is_known_by_its_content(model, world, tmp_path):
    found = []
    for name in ("scene0.jpg", "scene1.jpg", "scene0.jpg"):
        (tmp_path / "photo.jpg").write_bytes((world / "images" / name).read_bytes())
        found.append(model.answer(tmp_path / "photo.jpg", QUESTION).logits["attr"])
    assert found[0].equal(found[2]) and not torch.allclose(found[0], found[1])


@pytest.mark.parametrize(
    ("picture", "question", "message"),
    [
        ("images/none.jpg", QUESTION, "none.jpg: No such file"),
        ("de.txt", QUESTION, "de.txt is damaged or not a picture"),
        ("images/scene0.jpg", " ", "is empty"),
        ("images/scene0.jpg", "x " * 300, "over 255 tokens"),
    ],
)
def test_bad_input_is_explained(picture, question, message, model, world):
    with pytest.raises(UserError, match=message):
        model.answer(world / picture, question)
