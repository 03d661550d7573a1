"""A score belongs to the weights and the questions that made it."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.launch import refusal, run

BRIEF = ["--max_steps", 1, "--batch_size", 2, "--eval_every", 0]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def score(tiny):
    return lambda *flags: run("evaluate", *tiny, "--no_agreement", *flags)


@pytest.fixture
def entries(world):
    return json.loads((world / "annotations/fewshot/de/test.json").read_text())


def table(*runs):
    """The cells of each row, without the head."""
    lines = run("report", *runs, "--gallery", 0).splitlines()
    return [line.strip("| ").split(" | ") for line in lines if line.startswith("|")][2:]


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps(content))
    return path


def test_a_run_that_is_trained_anew_loses_its_old_score(adapt, score):
    run(*adapt, *BRIEF, "--output_dir", "runs/de")
    score("--load", "runs/de")
    score("--load", "runs/de", "--split", "dev", "--output_dir", "runs/elsewhere")
    shutil.copytree("runs/de", "kept/de")
    for name in ("pack", "checkpoints"):
        shutil.rmtree(f"runs/de/{name}")
    run(*adapt, *BRIEF, "--seed", 1, "--output_dir", "runs/de")
    printed = run("report", "runs", "--gallery", 0)
    assert printed.count("runs/de has changed since") == 2 and "| default" not in printed
    assert "de-test" not in Path("runs/de/pack/README.md").read_text()
    assert len(table("kept")) == 1
    score("--load", "runs/de")
    assert len(table("runs")) == 1


def test_a_file_of_ones_own_never_replaces_another_score(german_run, entries, score):
    shutil.copytree(german_run, "de", ignore=shutil.ignore_patterns("eval"))
    files = [write(f"{n}/test.json", dict([*entries.items()][:n])) for n in (12, 16, 80)]
    for flags in ([], *(["--questions", file] for file in [*files, files[0]])):
        score("--load", "de", *flags)
    counts = {
        f.parent.name: json.loads(f.read_text())["questions"]
        for f in Path("de").glob("eval/*/results.json")
    }
    assert (counts.pop("de-test"), counts.pop("de-own-test"), *counts.values()) == (80, 12, 16)
    card = Path("de/pack/README.md").read_text()
    assert card.count("| de-test | 80 |") == 1 and card.count("| de-own-test (") == 2
    assert sorted(row[0].partition(" (")[0] for row in table("de")) == ["own-test"] * 2 + ["test"]


def test_two_prediction_files_of_one_name_keep_their_scores(entries, tiny):
    def predict(folder, answer):
        rows = [{"questionId": k, "prediction": answer or e["answer"]} for k, e in entries.items()]
        return write(f"{folder}/predictions.json", rows)

    for file in (predict("a", None), predict("b", "Nein"), "a/predictions.json"):
        printed = run("evaluate", "--predictions", file, "--lang", "de", *tiny[2:4])
        assert ("in one language" in printed) == file.startswith("b")
    assert sorted(row[-1] for row in table("results")) == ["0.00", "100.00"]
    predict("b", "yes")
    assert [row[-1] for row in table("results")] == ["100.00"]


def test_dictionaries_of_one_name_are_pooled_only_if_they_are_the_same(adapt, world, score):
    words = (world / "en-de.txt").read_text()
    for seed, text in enumerate((words, f"# A copy\n{words}", f"{words}\nred\tknallrot")):
        Path(str(seed)).mkdir()
        Path(f"{seed}/words.txt").write_text(text)
        own = ["--seed", seed, "--code_switch_path", f"{seed}/words.txt"]
        run(*adapt, *BRIEF, *own, "--output_dir", f"runs/{seed}")
        score("--load", f"runs/{seed}")
    rows = table("runs")
    assert sorted(row[3] for row in rows) == ["1", "2"]
    assert all(row[1].startswith("default, dictionaries words.txt (") for row in rows)


def test_a_model_has_one_row_that_names_its_captions(german_run, world, tiny, score):
    captions = ["--contrastive_path", world / "captions.json", "--epochs", 1]
    run("contrastive", "--load", german_run, "--lang", "de", *captions, *tiny, "--output_dir", "c")
    score("--load", "c", "--lang", "all")
    score("--load", "c/pack", "--output_dir", "c/again")
    ((_, method, _, seeds, *accuracies),) = table("c")
    assert (method, seeds, len(accuracies)) == ("default, trained in de, with contrastive", "1", 2)


def test_all_languages_include_the_packs_own(adapt, world, score):
    run(*adapt, *BRIEF, "--lang", "sw", "--output_dir", "sw")
    assert "sw is for sw, which is not scored" in score("--load", "sw", "--lang", "all")
    shutil.copytree(world / "annotations/fewshot", "own/fewshot")
    shutil.copytree("own/fewshot/de", "own/fewshot/sw")
    assert "the mean of de, sw" in score("--load", "sw", "--lang", "all", "--gqa_ann_path", "own")


def test_answers_in_another_language_are_refused(german_run, entries, tiny):
    file = write("q.json", {key: entry | {"answer": "rot"} for key, entry in entries.items()})
    for command in (
        ["evaluate", "--questions", file],
        ["finetune", "--train_questions", file],
        ["finetune", "--n_shot", 25, "--val_questions", file],
    ):
        message = refusal(*command, "--load", german_run, "--lang", "de", *tiny)
        assert "q.json: the model cannot give 80 of the 80 answers, such as 'rot'" in message
