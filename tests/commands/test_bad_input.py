"""Bad input stops a command with a message, where possible before any model is built."""

import json
import shutil

import pytest

from tests.support.launch import refusal
from xmdetr.demo.settings import english_flags, german_flags

QUESTIONS = "annotations/finetune_gqa_train_balanced.json"


@pytest.fixture
def early(tiny, tmp_path):
    """Flags whose model is junk, so that any other complaint came before it was loaded."""
    (tmp_path / "junk.pth").write_text("junk")
    return [*tiny, "--load", tmp_path / "junk.pth", "--output_dir", tmp_path / "run"]


def test_train_alone_lists_all_that_is_missing_and_where_to_get_it(tmp_path):
    message = refusal("train", "--lang", "de", cwd=tmp_path)
    inputs = ("--vg_img_path", "gqa_train_balanced", "gqa_val_balanced", "--mlm_dir", "--answers")
    sources = ("images.zip", "mdetr_annotations.tar.gz", "fineweb-2", "gqa_EB5_checkpoint.pth")
    assert [part for part in (*inputs, *sources) if part not in message] == []
    assert "--code_switch_path" not in message and not list(tmp_path.iterdir())


def test_a_run_without_the_qa_stream_needs_questions_but_no_pictures(tmp_path):
    message = refusal("train", "--lang", "de", "--qa_share", 0, cwd=tmp_path)
    assert "English questions" in message and "--vg_img_path" not in message


def test_a_language_without_a_packaged_dictionary_is_told_where_to_find_one(tmp_path):
    assert "dictionaries/en-it.txt" in refusal("train", "--lang", "it", cwd=tmp_path)


@pytest.mark.parametrize(
    ("flag", "content", "cause"),
    [
        ("--train_questions", "", "is empty"),
        ("--train_questions", "{}", "has no questions"),
        ("--train_questions", '{"7": {"question": "a", "imageId": "scene0"}}', "7 has no answer"),
        ("--train_questions", '{"7": {},\n"7": {}}', "line 2: the key '7' is there twice"),
        ("--mlm_dir", "\n", "has no text"),
        ("--code_switch_path", "", "has no entries"),
        ("--code_switch_path", "rot\tred\ndie\tthe", "Put the English word first"),
        ("--code_switch_path", "zebra\tZebra", "translates under 5%"),
        ("--code_switch_path", 'red,"rot\nrote"', "line 1: 'red,\"rot' has a line break"),
        ("--code_switch_path", "Mine\nred,rot,a colour", "line 2: 'red,rot,a colour' has a third"),
        ("--dataset_config", '{"max_steps": 1, "max-steps": 2}', "'max_steps' is there twice"),
        ("--contrastive_path", "", "under two pictures"),
        ("--dataset_config", '{"max_step": 1}', "Did you mean 'max_steps'"),
    ],
)
def test_a_useless_file_is_named(world, early, tmp_path, flag, content, cause):
    (path := tmp_path / "meine Datei ä").write_text(content)
    message = refusal("train", *german_flags(world), *early, flag, path)
    assert str(path) in message and cause in message


@pytest.mark.parametrize(
    ("rows", "change", "cause"),
    [
        ("images", {"file_name": "absent.jpg"}, "absent.jpg. Add them, or correct --vg_img_path"),
        ("annotations", {"bbox": [900, 0, 9, 9]}, "outside their picture"),
        ("annotations", {"tokens_positive": [[0, 900]]}, "spans outside their text"),
    ],
)
def test_annotations_out_of_range_stop_every_rank(world, early, tmp_path, rows, change, cause):
    content = json.loads((world / QUESTIONS).read_text())
    content[rows] = [row | change for row in content[rows]]
    (path := tmp_path / "q.json").write_text(json.dumps(content))
    message = refusal("train", *german_flags(world), *early, "--train_questions", path, ranks=2)
    assert str(path) in message and cause in message


@pytest.mark.parametrize(
    "command",
    [["evaluate"], ["finetune", "--n_shot", 25], ["contrastive", "--caption_img_path", "."]],
    ids=lambda command: command[0],
)
def test_every_command_checks_its_pictures_first(world, early, tmp_path, command):
    if command[0] == "contrastive":
        command = [*command, "--contrastive_path", world / "captions.json"]
    message = refusal(*command, "--lang", "de", *early, "--vg_img_path", ".", cwd=tmp_path)
    assert "of the pictures in" in message and "are missing" in message


@pytest.mark.parametrize(
    "command",
    [
        *(
            ["train"],
            ["contrastive", "--contrastive_path", "a"],
            ["finetune"],
            ["baseline", "lstm"],
            ["prepare", "--dry_run"],
        ),
        ["translate", "--model", ".", "--questions", "a", "--output", "b"],
    ],
    ids=lambda command: command[0],
)
def test_all_is_no_language_to_learn(tmp_path, command):
    assert "Only `evaluate` takes --lang all" in refusal(*command, "--lang", "all", cwd=tmp_path)


def test_a_mistyped_run_is_not_looked_for_on_the_hub(world, tmp_path):
    asking = ["--picture", world / "images/scene0.jpg", "--question", "Was?"]
    message = refusal("predict", "--load", "outputs/de", *asking, cwd=tmp_path)
    assert "outputs/de does not exist." in message


def test_a_config_that_is_not_there_is_named(tmp_path):
    assert "mine.json: No such file" in refusal("train", "--dataset_config", tmp_path / "mine.json")


@pytest.mark.parametrize("workers", [0, 1])
def test_a_corrupt_picture_is_named(world, tiny, tmp_path, workers):
    picture = shutil.copy(world / "images/scene0.jpg", tmp_path / "cut.jpg")
    picture.write_bytes(picture.read_bytes()[:-200])
    entry = {"question": "Is it red?", "imageId": "cut", "answer": "no"}
    (tmp_path / "q.json").write_text(json.dumps({"1": entry}))
    message = refusal(
        *("train", *english_flags(world), *tiny, "--train_questions", tmp_path / "q.json"),
        *("--vg_img_path", tmp_path, "--output_dir", tmp_path / "run", "--num_workers", workers),
        *("--eval_every", 0, "--max_steps", 1),
    )
    assert f"{picture} is damaged" in message
