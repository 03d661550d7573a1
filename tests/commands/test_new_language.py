"""The commands of docs/new-language.md."""

import json
import shutil

import pytest

from tests.support.docs import code_block, commands
from tests.support.launch import run

PAGE = "docs/new-language.md"


@pytest.fixture(autouse=True)
def dictionary(tmp_path):
    (tmp_path / "data/fasttext").mkdir(parents=True)
    colours = "red\trosso\ngreen\tverde\nblue\tblu\nyellow\tgiallo\n"
    (tmp_path / "data/fasttext/en-it.txt").write_text(code_block(PAGE, "## 1") + colours, "utf-8")


def test_italian_joins_the_shipped_pack(prepare, english_run, world, tmp_path):
    shutil.copy(world / "images/scene0.jpg", "photo.jpg")
    train, ask, _ = (words[1:] for words in commands(PAGE, "## 2"))
    assert "Most missed: is, " in run(*train, "--max_steps", 1, "--batch_size", 1)
    english = ["--english_model", english_run]
    assert "color is the dog?" in run(*ask, *english).partition("Read as: ")[2]
    assert not (tmp_path / "data/gqa").exists()

    run(*prepare, "--lang", "en", "--job", "evaluate")
    shutil.copy(world / "annotations/fewshot/de/dev.json", "it.json")
    (score,) = commands(PAGE, "## 3")
    assert "agreement" in run(*score[1:], *english)


def test_a_bridge_from_a_small_dictionary(prepare, multilingual, tmp_path):
    tokenizer = ["--text_tokenizer_type", multilingual]
    fetch, train = (words[1:] for words in commands(PAGE, "## Teaching"))
    run(*fetch, *prepare[1:], *tokenizer)
    assert "Most missed: is, " in run(*train, *tokenizer, "--max_steps", 4)
    assert not (tmp_path / "data/gqa/images").exists()
    assert (
        json.loads((tmp_path / "runs/it-bridge/pack/translations.json").read_text())["yes"] == "sì"
    )
