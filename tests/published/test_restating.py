"""The shipped pack in front of full-size models."""

import json

from PIL import Image, ImageDraw

from tests.support.docs import commands
from tests.support.launch import ROOT, run
from xmdetr.constants import SHIPPED_PACK

QUESTION = "Ist der Hund links von der Frau?"


def test_in_front_of_the_published_layout(checkpoint_file, answers_file, tmp_path):
    pictures = ROOT / "tests/reference/cases"
    english = ["--english_model", checkpoint_file("mdetr_gqa_eb5"), "--answers", answers_file]
    asked = ["--picture", pictures / "wide.png", "--question", QUESTION, "--min_score", 0]
    row = json.loads(run("predict", *english, *asked, "--json").splitlines()[-1])
    assert "dog" in row["restated"] and len(row["boxes"]) == 100
    words = {word for box in row["boxes"] for word in box["words"].split()}
    assert words and words <= set(QUESTION[:-1].split())

    entry = {"question": QUESTION, "imageId": "wide.png", "answer": row["answer"]}
    (tmp_path / "own.json").write_text(json.dumps({"1": entry}))
    scored = ["--questions", "own.json", "--vg_img_path", pictures, "--output_dir", "scores"]
    run("evaluate", "--load", SHIPPED_PACK, *english, *scored, cwd=tmp_path)
    assert json.loads((tmp_path / "scores/results.json").read_text())["accuracy"] == 100


def test_the_readmes_first_question_is_answered_in_german(tmp_path):
    picture = Image.new("RGB", (400, 300), "white")
    draw = ImageDraw.Draw(picture)
    draw.polygon(
        [(40, 200), (40, 150), (120, 140), (160, 90), (270, 90), (360, 160), (360, 200)], "red"
    )
    for left in (80, 260):
        draw.ellipse((left, 170, left + 60, 230), "black")
    picture.save(tmp_path / "photo.jpg")
    asking = next(words for words in commands("README.md", "# xMDETR") if "predict" in words)
    assert "rot (red)" in run(*asking[1:], cwd=tmp_path)
