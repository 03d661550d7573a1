"""`evaluate --predictions`, which needs no model."""

import json

import pytest

from tests.support.launch import refusal, run

TYPES = {"semantic": "obj", "structural": "verify"}
QUESTIONS = {
    "01": {"question": "Is it red?", "imageId": "a", "answer": "yes", "types": TYPES},
    "2": {"question": "Is it blue?", "imageId": "a", "answer": "no", "types": TYPES},
    "3": {"question": "What is it?", "imageId": "b", "answer": "axolotl"},
    "4": {"question": "Where is it?", "imageId": "c", "answer": "café"},
}
ANSWERS = [("01", "yes"), (2, " no "), ("3", "unknown"), ("4", "cafe\u0301")]


@pytest.fixture
def scoring(tmp_path):
    def command(answers, questions=QUESTIONS):
        rows = [{"questionId": key, "prediction": answer} for key, answer in answers]
        (tmp_path / "predictions.json").write_text(json.dumps(rows))
        (tmp_path / "q.json").write_text(json.dumps(questions))
        files = ["--questions", tmp_path / "q.json", "--predictions", tmp_path / "predictions.json"]
        return ["evaluate", *files, "--output_dir", tmp_path]

    return command


def written(folder, name="results.json"):
    return json.loads((folder / name).read_text("utf-8"))


def test_each_question_counts_once_and_unknown_is_not_right(scoring, tmp_path):
    printed = run(*scoring([*ANSWERS, ("01", "yes"), ("9", "yes")]))
    results = written(tmp_path)
    assert (results["accuracy"], results["questions"], results["pictures"]) == (75, 4, 3)
    assert results["by_structural_type"] == {
        "untyped": {"accuracy": 50, "questions": 2},
        "verify": {"accuracy": 100, "questions": 2},
    }
    assert "accuracy 75.00" in printed and "1 other predictions left aside" in printed
    assert len(written(tmp_path, "predictions.json")) == 6, "the user's own file stays"


def test_an_answer_that_is_wrong_only_in_its_case_is_pointed_out(scoring):
    printed = run(*scoring([("01", "Yes"), *ANSWERS[1:]]))
    assert "accuracy 50.00" in printed and "'Yes' for 'yes' in question 01" in printed


def test_hidden_answers_give_no_score(scoring, tmp_path):
    assert "without answers" in run(*scoring(ANSWERS, {"2": QUESTIONS["2"] | {"answer": None}}))
    assert written(tmp_path)["accuracy"] is None


@pytest.mark.parametrize(
    ("answers", "questions", "message"),
    [
        (ANSWERS[:3], QUESTIONS, "no prediction for 1 of the 4 questions, such as 4"),
        ([(1, "yes"), *ANSWERS[1:]], QUESTIONS, "with their leading zeros"),
        ([*ANSWERS, ("2", "yes")], QUESTIONS, "two different answers to question 2"),
        (ANSWERS, QUESTIONS | {"2": QUESTIONS["2"] | {"answer": ""}}, "question 2 has no answer"),
    ],
)
def test_no_question_is_skipped(scoring, tmp_path, answers, questions, message):
    assert message in refusal(*scoring(answers, questions))
    assert not (tmp_path / "results.json").exists()


@pytest.mark.parametrize(("lang", "published"), [("en", 55.19), ("de", 42.85), ("bn", 19.99)])
def test_uc2_scores_as_published(real_data, tmp_path, lang, published):
    run(
        *("evaluate", "--predictions", real_data / f"predictions/uc2_{lang}.json"),
        *("--questions", real_data / "gqa/english_9666.json", "--output_dir", tmp_path),
    )
    results = written(tmp_path)
    low, high = results["accuracy_interval"]
    assert round(results["accuracy"], 2) == published and low < published < high < low + 4
    assert (results["questions"], results["predictions_left_aside"]) == (9666, 12578 - 9666)
