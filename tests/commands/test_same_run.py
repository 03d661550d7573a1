"""A run is what it learns from: not where that lies, nor how its updates are split."""

import json
import shutil
from pathlib import Path

import pytest

import xmdetr
from tests.support.faults import KILL, At, run_with
from tests.support.launch import logged, refusal, run
from tests.support.runs import SHORT_TRAINING, contents, outcome, saved_steps
from xmdetr.data import corpus
from xmdetr.demo.settings import data_flags, german_flags


@pytest.fixture
def own(world, english_run, tmp_path, monkeypatch):
    """Copies of the inputs in the working folder, and the command that trains on them."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(world, "data", ignore=shutil.ignore_patterns("cache"))
    shutil.copytree(english_run / "pack", "data/en")

    def command(data="data"):
        inputs = [*german_flags(Path(data)), *data_flags(Path(data)), "--load", f"{data}/en"]
        exact = ["--precision", "fp32", "--device", "cpu"]
        return ["train", *inputs, *exact, *SHORT_TRAINING, "--output_dir", "run"]

    return command


def append(path, text):
    with Path(path).open("a") as file:
        file.write(text)


def test_a_finished_run_notices_each_changed_input(own, english_run, tiny):
    run(*own())
    before = contents(Path("run"))
    run(
        "train", "--lang", "en", "--load", english_run, *tiny, "--max_steps", 1, "--output_dir", "2"
    )
    changes = {
        "dictionaries": lambda: append("data/en-de.txt", "\nred\tknallrot"),
        "starting model": lambda: shutil.copytree("2/pack", "data/en", dirs_exist_ok=True),
        "qa pictures": lambda: shutil.copy("data/images/scene1.jpg", "data/images/scene0.jpg"),
        "text": lambda: append("data/de.txt", "\nNoch ein Satz."),
    }
    for name, change in changes.items():
        change()
        assert name in refusal(*own()).partition("began with other contents")[2]
    assert contents(Path("run")) == before


def test_a_finished_run_is_not_taken_for_one_with_other_defaults(train, tmp_path):
    command = [*train, "--max_steps", 1, "--eval_every", 0, "--output_dir", tmp_path]
    run(*command, "--reorder_rate", 0.1)
    assert "--reorder_rate was 0.1 and is now 0.7" in refusal(*command)
    command += ["--reorder_rate", 0.1]
    assert "--reorder_rate" not in refusal(*command, "--reduction_factor", 8)
    assert "is finished" in run(*command, "--reduction_factor", 16)
    settings = json.loads((tmp_path / "pack/pack.json").read_text())["history"][-1]["settings"]
    assert {"weight_decay": 1e-4, "reduction_factor": 16, "mlm_share": 1}.items() < settings.items()


def test_moved_respelt_and_resaved_inputs_resume(own, world):
    def command(data):
        return [*own(data), "--contrastive_path", f"{data}/captions.json", "--n_shot", 25]

    run(*command("data"), "--output_dir", "unbroken")
    run_with(KILL, At("update", 8), *command("data"))
    moved = Path("data").rename("moved").absolute()
    dictionary = moved / "en-de.txt"
    dictionary.write_text("# Mine\r\n" + dictionary.read_text().replace("\n", "\r\n"), "utf-8-sig")
    assert "Resuming after step 6" in run(*command(f"{moved}/../moved/"), "--output_dir", "./run/")
    assert outcome(Path("run")) == outcome(Path("unbroken"))


def test_the_advice_for_lack_of_memory_resumes(train, unbroken_on_two, tmp_path):
    command = [*train, "--output_dir", tmp_path]
    run_with(KILL, At("update", 8), *command, ranks=2)
    assert "was 2 x 1 and is now 3 x 1" in refusal(*command, "--batch_size", 3, ranks=2)
    assert "Resuming" in run(*command, "--batch_size", 1, "--gradient_accumulation", 2, ranks=2)
    found, wanted = ([row["loss"] for row in logged(f)] for f in (tmp_path, unbroken_on_two))
    assert found == pytest.approx(wanted, rel=1e-3)


def test_a_run_gets_longer_and_keeps_its_earlier_pack(train, tmp_path):
    steady = [*train, "--schedule", "constant", "--qa_share", 0, "--checkpoint_every", 0]
    folder, command = tmp_path / "run", [*steady, "--output_dir", tmp_path / "run"]
    run(*steady, "--output_dir", tmp_path / "unbroken")
    run(*command, "--max_steps", 4)
    first = contents(folder / "pack").values()
    run_with(KILL, At("update", 2), *command, "--max_steps", 8)
    assert "Resuming after step 4" in run(*command)
    assert outcome(folder) == outcome(tmp_path / "unbroken")
    assert sorted(contents(folder / "pack-4").values()) == sorted(first)
    assert xmdetr.load(folder / "pack-4").lang == "de"
    assert "--max_steps was 12 and is now 8" in refusal(*command, "--max_steps", 8)
    shutil.rmtree(folder / "checkpoints")
    assert "no checkpoint to go on from" in refusal(*command, "--max_steps", 13)


def test_replaced_pictures_are_noticed(own):
    run_with(KILL, At("update", 4), *own())
    for picture in Path("data/images").iterdir():
        append(picture, " ")
    before = contents(Path("run"))
    assert "other contents in its qa pictures" in refusal(*own(), ranks=2)
    assert contents(Path("run")) == before


@pytest.mark.parametrize(("ranks", "workers"), [(1, 0), (2, 1)])
def test_a_damaged_photo_saves_the_run_which_resumes_once_it_is_mended(own, ranks, workers):
    command = [*own(), "--checkpoint_every", 0, "--num_workers", workers]
    run(*command, "--output_dir", "unbroken", ranks=ranks)
    held_out = json.loads(Path("unbroken/pack/validation_pictures.json").read_text())
    photo = Path("data/images", f"{held_out[-1]}.jpg")
    whole = photo.read_bytes()
    photo.write_bytes(whole[:-200])
    message = refusal(*command, ranks=ranks)
    assert f"{photo} is damaged" in message and saved_steps(Path("run")) == [4]
    photo.write_bytes(whole)
    run(*command, ranks=ranks)
    assert outcome(Path("run")) == outcome(Path("unbroken"))


def read_little_at_once(*_):
    corpus._SAMPLE_BYTES, corpus._SHUFFLED_AT_ONCE = 100, 4


def test_a_corpus_resumes_once_it_is_mended_but_not_if_what_was_read_changed(own):
    lines = [json.dumps({"text": line}) for line in Path("data/de.txt").read_text().splitlines()]
    text = Path("text.jsonl")
    command = [
        *own(),
        "--mlm_dir",
        text,
        "--qa_share",
        0,
        "--distill_share",
        0,
        "--load",
        "data/en",
    ]
    del command[command.index("--code_switch_path") : command.index("--code_switch_path") + 2]

    def attempt(changes, *flags):
        text.write_text("\n".join(changes.get(n, line) for n, line in enumerate(lines, 1)))
        return run_with(read_little_at_once, At("claim"), *command, *flags).output

    attempt({}, "--output_dir", "unbroken")
    assert "line 15" in attempt({15: "{oops"}) and saved_steps(Path("run"))[-1] == 6
    assert "other contents in its mlm text" in attempt({11: lines[0]})
    assert "Resuming after step 6" in attempt({})
    assert outcome(Path("run")) == outcome(Path("unbroken"))


def test_a_last_checkpoint_is_there_before_the_pack(train, tmp_path):
    run_with(KILL, At("pack"), *train, "--checkpoint_every", 5, "--output_dir", tmp_path)
    assert saved_steps(tmp_path) == [10, 12] and not (tmp_path / "pack").exists()


def test_nearest_tokens_are_cached_for_each_precision(adapt, multilingual, tmp_path):
    flags = ["--text_tokenizer_type", multilingual, "--cache_dir", tmp_path, "--max_steps", 1]
    for name in ("fp32", "bf16"):
        run(*adapt, *flags, "--eval_every", 0, "--precision", name, "--output_dir", tmp_path / name)
    assert len(list(tmp_path.glob("neighbours/*.safetensors"))) == 2
