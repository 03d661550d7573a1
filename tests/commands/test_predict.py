import gc
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image

import xmdetr
from tests.support.launch import refusal, run
from xmdetr.asking import fonts
from xmdetr.asking.answer import Answer, Box
from xmdetr.asking.drawing import drawn
from xmdetr.asking.drawing_file import FORMATS, save_drawing

ENGLISH, GERMAN = "What color is the circle?", "Welche Farbe hat der Kreis?"
COLOURS = {"red": "rot", "green": "grün", "blue": "blau", "yellow": "gelb"}
EXACT = ["--precision", "fp32", "--device", "cpu"]


def rows(printed):
    return [json.loads(line) for line in printed.splitlines() if line.startswith("{")]


def test_an_answer_comes_in_both_languages_with_its_runners_up(german_run, world, tmp_path):
    flags = ["--load", german_run, "--picture", world / "images/scene0.jpg", "--question", GERMAN]
    (row,) = rows(run("predict", *flags, *EXACT, "--json", "--draw", tmp_path / "a.png"))
    assert row["translation"] == COLOURS[row["answer"]]
    chances = [row["probability"], *(other["probability"] for other in row["runners_up"])]
    assert len(chances) == 3 and chances == sorted(chances, reverse=True) and sum(chances) <= 1
    assert f"{row['translation']} ({row['answer']}) {chances[0]:.1%}; then" in run(
        "predict", *flags, *EXACT
    )
    assert Image.open(tmp_path / "a.png").width == 640


def test_a_file_of_two_languages_keeps_its_order_and_each_packs_answers(
    english_run, german_run, world, tmp_path
):
    shutil.copytree(world / "images", tmp_path / "images")
    asked = [
        {"id": n, "Image": f"images\\scene{n % 3}.jpg", "lang": lang, "question": text}
        for n, (lang, text) in enumerate([("DE", GERMAN), ("en", ENGLISH)] * 20)
    ]
    (tmp_path / "in.jsonl").write_text("\r\n\r\n".join(map(json.dumps, asked)), "utf-8-sig")
    flags = ["--input", tmp_path / "in.jsonl", "--json", "--min_score", 0, *EXACT]
    found = rows(run("predict", "--load", german_run, english_run, *flags))
    assert [row["id"] for row in found] == list(range(40))
    for lang, source in (("de", german_run), ("en", english_run)):
        gc.collect()
        alone = xmdetr.load(source, precision="fp32", device="cpu")
        for row in (row for row in found[:6] if row["lang"] == lang):
            answer = alone.answer(row["picture"], row["question"], min_score=0)
            assert (row["answer"], row["probability"]) == (
                answer.text,
                pytest.approx(answer.probability, abs=1e-4),
            )
            assert row["boxes"][0]["xyxy"] == pytest.approx(answer.boxes[0].xyxy, abs=0.01)
        del alone


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_packs_share_one_english_model_and_answer_as_they_would_alone(
    english_run, german_run, world, precision
):
    def logits(model):
        return model.answer(world / "images/scene0.jpg", GERMAN).logits["attr"]

    alone = []
    for source in (english_run, german_run):
        gc.collect()
        alone.append(logits(xmdetr.load(source, precision=precision, device="cpu")))
    gc.collect()
    models = [xmdetr.load(s, precision=precision, device="cpu") for s in (english_run, german_run)]
    first, second = (model._model.mdetr for model in models)
    assert first.backbone is second.backbone and first.encoder is second.encoder
    assert len({m.text_encoder.encoder.layer[1].output.dense for m in (first, second)}) == 1
    torch.testing.assert_close([logits(model) for model in models], alone)


@pytest.mark.parametrize(
    ("line", "flags", "message"),
    [
        ('{"picture": "a.jpg"}', [], "line 2: Object missing required field `question`"),
        ('{"picture": "b.jpg", "question": "?"}', [], "line 2: there is no picture b.jpg"),
        ('{"picture": "a.jpg", "question": " "}', [], "line 2: the question is empty"),
        ('{"picture": "a.jpg", "question": "?", "lang": "ko"}', [], "line 2: no model is for ko"),
        ("", ["--draw", "a.jpg"], "would overwrite the picture"),
        ("", ["--draw", "in.jsonl"], "in.jsonl is a file"),
        ("", ["--dictionary", "de-en.txt"], "de-en.txt seems to translate into English"),
        ('{"picture": "a.jpg", "question": "?"}', ["--draw", "b.png"], "can hold one answer"),
    ],
)
def test_bad_input_is_refused_before_any_answer(german_run, world, tmp_path, line, flags, message):
    shutil.copy(world / "images/scene0.jpg", tmp_path / "a.jpg")
    (tmp_path / "in.jsonl").write_text('{"picture": "a.jpg", "question": "Was?"}\n' + line)
    (tmp_path / "de-en.txt").write_text("rot\tred\nblau\tblue")
    printed = refusal("predict", "--load", german_run, "--input", "in.jsonl", *flags, cwd=tmp_path)
    assert message in printed and "%" not in printed


def test_only_our_own_drawings_are_drawn_over(german_run, world, tmp_path):
    photo, drawing = world / "images/scene1.jpg", tmp_path / "1-scene0.jpg"
    asking = ["predict", "--load", german_run, "--picture", world / "images/scene0.jpg"]
    shutil.copy(photo, drawing)
    for target in (drawing, tmp_path):
        assert "xmdetr did not write" in refusal(*asking, "--question", GERMAN, "--draw", target)
    assert drawing.read_bytes() == photo.read_bytes()
    drawing.unlink()
    run(*asking, "--question", GERMAN, "--draw", tmp_path)
    first = drawing.read_bytes()
    run(*asking, "--question", "Was?", "--draw", drawing)
    assert drawing.read_bytes() != first


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_drawing_of_any_format_is_told_from_a_photo(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    for side in (8, 9):
        save_drawing(Image.new("RGB", (side, side)), path)
    assert Image.open(path).width == 9
    Image.new("RGB", (7, 7)).save(path)
    with pytest.raises(xmdetr.UserError, match="did not write"):
        save_drawing(Image.new("RGB", (8, 8)), path)
    assert Image.open(path).width == 7 and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    "words", [("Kreis", "Kleid"), ("круг", "стол"), ("圆形", "桌子"), ("বল", "কল")]
)
def test_labels_are_drawn_in_their_own_script(words):
    if not fonts._font_for("".join(words)):
        pytest.skip("needs the Noto fonts")
    answers = [Answer("red", 0.5, [Box((10, 20, 50, 60), 0.9, word)], {}) for word in words]
    one, other = (np.asarray(drawn(Image.new("RGB", (64, 64)), "?", answer)) for answer in answers)
    assert not np.array_equal(one, other)  # missing glyphs would all look alike
    assert tuple(one[400, 101]) == (255, 214, 10)


def test_a_pack_and_its_english_model_load_from_the_hub(
    english_run, adapt, server, world, tmp_path
):
    def upload(name, pack):
        server.files |= {f"/{name}/resolve/main/{f.name}": f.read_bytes() for f in pack.iterdir()}

    def command(*arguments):  # the hub's address is read at import
        hub = {
            "HF_ENDPOINT": server.url,
            "HF_HOME": str(tmp_path),
            "HF_HUB_CACHE": str(tmp_path / "hub"),
        }
        words = [sys.executable, "-m", "xmdetr", *map(str, arguments)]
        done = subprocess.run(
            words, env=os.environ | hub, cwd=tmp_path, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    upload("lab/english", english_run / "pack")
    command(
        *adapt, "--load", "lab/english", "--max_steps", 1, "--eval_every", 0, "--output_dir", "de"
    )
    upload("lab/german", tmp_path / "de/pack")
    shutil.rmtree(tmp_path / "hub")
    flags = ["--picture", world / "images/scene0.jpg", "--question", GERMAN, "--json"]
    (row,) = rows(command("predict", "--load", "lab/german", *flags))
    assert (row["lang"], row["translation"]) == ("de", COLOURS.get(row["answer"]))
    assert "hf:lab/english@ccc" in (tmp_path / "de/pack/README.md").read_text()


def test_evaluation_changes_only_the_cards_scores(german_run, tiny, tmp_path):
    card = shutil.copytree(german_run / "pack", tmp_path / "pack") / "README.md"
    card.write_text(card.read_text("utf-8") + "My own words.", "utf-8")
    for _ in range(2):
        run(
            "evaluate",
            "--load",
            card.parent,
            *tiny,
            "--split",
            "dev",
            "--output_dir",
            tmp_path / "out",
        )
    text = card.read_text("utf-8")
    assert text.count("| de-dev | 80 |") == 1 and text.endswith("My own words.")
