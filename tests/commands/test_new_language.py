"""The commands of docs/new-language.md."""

import json
import shutil

from tests.support.docs import code_block, commands
from tests.support.launch import run

PAGE = "docs/new-language.md"


def test_swahili_from_a_small_dictionary(prepare, multilingual, world, tmp_path):
    (tmp_path / "data/fasttext").mkdir(parents=True)
    colours = "red\tnyekundu\ngreen\tkijani\nblue\tbuluu\nyellow\tnjano\n"
    (tmp_path / "data/fasttext/en-sw.txt").write_text(code_block(PAGE, "## 1") + colours, "utf-8")
    shutil.copy(world / "images/scene0.jpg", "photo.jpg")
    tokenizer = ["--text_tokenizer_type", multilingual]
    fetch, train, ask, _ = (words[1:] for words in commands(PAGE, "## 2"))
    run(*fetch, *prepare[1:], *tokenizer)
    assert "Most missed: is, " in run(*train, *tokenizer, "--max_steps", 4)
    assert "Gari lina rangi gani?" in run(*ask) and not (tmp_path / "data/gqa/images").exists()
    assert json.loads((tmp_path / "runs/sw/pack/translations.json").read_text())["yes"] == "ndiyo"

    run(*prepare, "--lang", "en", "--job", "evaluate")
    shutil.copy(world / "annotations/fewshot/de/dev.json", "sw.json")
    (score,) = commands(PAGE, "## 3")
    assert "agreement" in run(*score[1:])
