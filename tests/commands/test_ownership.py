"""No command replaces an input, or a file that it did not write. No pack names a place."""

import shutil

import pytest

import xmdetr
from tests.support.launch import refusal, run
from tests.support.runs import contents
from xmdetr.demo.settings import german_flags

IN_THE_WAY = "xmdetr did not write it"


@pytest.mark.parametrize(
    "name", ["metrics.jsonl", "validation.jsonl", "checkpoints/.tmp1", "pack/mine", "places.json"]
)
def test_training_leaves_a_foreign_file(train, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    assert IN_THE_WAY in refusal(*train, "--output_dir", tmp_path, ranks=2)
    assert contents(tmp_path) == {tmp_path / name: b"mine"}


@pytest.mark.parametrize("inner", ["pack", "pack/more", "checkpoints"])
def test_nothing_is_written_into_a_run(german_run, tiny, tmp_path, inner):
    folder = shutil.copytree(german_run, tmp_path / "run")
    before, flags = contents(folder), ["--load", german_run, "--output_dir", folder / inner]
    for command in (["finetune", "--lang", "de", "--n_shot", 25, *tiny], ["evaluate", *tiny]):
        assert "would be part of a pack" in refusal(*command, *flags)
    assert "--output_dir" in refusal("export", *flags) and contents(folder) == before


@pytest.mark.parametrize("name", ["results.json", "predictions.json"])
def test_evaluation_replaces_only_its_own_files(german_run, tiny, tmp_path, name):
    command = ["evaluate", "--load", german_run, *tiny, "--no_agreement", "--output_dir", tmp_path]
    run(*command, "--split", "dev")
    run(*command)
    (tmp_path / name).write_text('[{"questionId": "1", "prediction": "mine"}]')
    assert IN_THE_WAY in refusal(*command) and "mine" in (tmp_path / name).read_text()


@pytest.mark.parametrize("name", ["report.html", "accuracy.csv", "answers.csv"])
def test_a_report_replaces_only_its_own_files(german_run, tmp_path, name):
    command = ["report", german_run, "--tables", ".", "--gallery", 0]
    for _ in range(2):
        run(*command, cwd=tmp_path)
    (tmp_path / name).write_text("mine")
    assert IN_THE_WAY in refusal(*command, cwd=tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_the_demo_leaves_a_foreign_world(tmp_path):
    (tmp_path / "world").mkdir()
    assert IN_THE_WAY in refusal("demo", "--output_dir", tmp_path)


def test_a_pack_names_no_place_and_still_finds_its_models(
    english_run, world, tiny, multilingual, tmp_path, monkeypatch
):
    home = tmp_path / "home-of-ada"
    shutil.copytree(english_run / "pack", home / "en/pack")
    shutil.copytree(multilingual, home / "models/xlm")
    flags = ["--recipe", "bridge", "--text_tokenizer_type", home / "models/xlm", "--max_steps", 1]
    flags += ["--load", home / "en", "--bridge_questions", 0, "--output_dir", home / "de"]
    run("train", *german_flags(world), *tiny, *flags)
    run("evaluate", "--load", home / "de", *tiny, "--no_agreement")
    for content in (contents(home / "de/pack") | contents(english_run / "pack")).values():
        assert b"home-of-ada" not in content and bytes(tmp_path.parent) not in content

    shared = shutil.copytree(home / "de/pack", tmp_path / "a/b/c/shared")
    assert xmdetr.load(shared).lang == "de"  # through the note in the cache
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another-machine"))
    moved = home.rename(tmp_path / "moved")
    assert xmdetr.load(moved / "de").lang == "de"
    with pytest.raises(xmdetr.UserError, match="needs its English model, en/pack"):
        xmdetr.load(shared)
    with pytest.raises(xmdetr.UserError, match="Put that folder beside"):
        xmdetr.load(shared, english_model=moved / "en")
    shutil.copytree(multilingual, shared.with_name("xlm"))
    assert xmdetr.load(shared, english_model=moved / "en").lang == "de"


def test_a_signed_address_stays_out_of_the_pack(adapt, english_run, server, tmp_path):
    run("export", "--load", english_run, "--output_dir", tmp_path / "en")
    server.files["/en.pth"] = (tmp_path / "en/checkpoint.pth").read_bytes()
    flags = [
        "--load",
        f"{server.url}/en.pth?key=sesame",
        "--answers",
        english_run / "pack/answers.json",
    ]
    run(*adapt, *flags, "--max_steps", 1, "--eval_every", 0, "--output_dir", tmp_path / "de")
    assert not any(b"sesame" in content for content in contents(tmp_path / "de/pack").values())
    assert xmdetr.load(tmp_path / "de").lang == "de"
