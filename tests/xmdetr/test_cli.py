import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from mdetr.errors import UserError
from xmdetr.cli import COMMANDS, parse


@pytest.fixture
def configured(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def options(config, *flags):
        Path("gqa.json").write_text(json.dumps(config, indent=1), "utf-8-sig", newline="\r\n")
        return parse("train", ["--lang", "de", *flags])

    return options


def test_flags_override_the_file_which_overrides_the_defaults(configured):
    config = {"lr": 0.5, "seed": 1, "augment": False, "ema": False, "code_switch_path": ["a", "b"]}
    options = configured(config, "--seed", "2", "--ema", "--code_switch_path", "c")
    assert (options.lr, options.augment, options.batch_size) == (0.5, False, 16)
    assert (options.seed, options.ema, options.code_switch_path) == (2, True, (Path("c"),))


@pytest.mark.parametrize(
    ("config", "name", "value"),
    [
        ({"batch-size": "8"}, "batch_size", 8),
        ({" LR ": "1e-3"}, "lr", 0.001),
        ({"--max_steps": 1e3}, "max_steps", 1000),
        ({"precision": " FP32"}, "precision", "fp32"),
        ({"combine_datasets": "GQA"}, "combine_datasets", ("gqa",)),
        ({"augment": "False"}, "augment", False),
        ({"full_vocabulary": True}, "full_vocabulary", True),
        ({"vg_img_path": "~/Bilder ä "}, "vg_img_path", Path.home() / "Bilder ä"),
        ({"load": None}, "load", None),
    ],
)
def test_a_config_is_read_as_it_was_meant(configured, config, name, value):
    assert getattr(configured(config), name) == value


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"batch_sise": 1}, "gqa.json: .*'batch_sise'. Did you mean 'batch_size'"),
        ({"lr": "fast"}, "gqa.json: 'lr' cannot be 'fast'"),
        ({"vg_img_path": 3}, "gqa.json: 'vg_img_path' cannot be 3"),
        ({"precision": "fp8"}, "gqa.json: 'precision' cannot be 'fp8'"),
        ({"batch_size": 0}, "batch_size cannot be 0"),
        ([], "gqa.json: Expected `object`"),
    ],
)
def test_a_bad_config_is_refused_by_key(configured, config, message):
    with pytest.raises(UserError, match=message):
        configured(config)


def test_dashes_and_underscores_are_the_same(configured):
    underscores = configured({}, "--output_dir", "a_b", "--no_augment", "--max_steps=3")
    assert underscores == configured({}, "--output-dir", "a_b", "--no-augment", "--max-steps=3")
    assert (underscores.output_dir, underscores.augment) == (Path("a_b"), False)


@pytest.mark.parametrize("name", ["gqa.json", "configs/gqa.json"])
def test_the_packaged_config_answers_from_any_folder(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    options = parse("train", ["--lang", "de", "--dataset-config", name])
    assert options.gqa_split_type == "balanced"


def test_an_unknown_flag_is_named(configured, capsys):
    with pytest.raises(SystemExit, match="2"):
        configured({}, "--batch_sise", "1")
    assert "batch_sise" in capsys.readouterr().err


def test_help_imports_no_heavy_library():
    script = f"""
import contextlib, sys, xmdetr.cli
for command in {list(COMMANDS)}:
    with contextlib.suppress(SystemExit):
        xmdetr.cli.main([command, "--help"])
assert not {{"torch", "transformers", "datasets", "pyarrow"}} & set(sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert all(f"xmdetr {command}" in printed for command in COMMANDS)
    assert "type: ignore" not in printed


@pytest.mark.parametrize("arguments", [["--help"], ["train", "--help"]])
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_help_is_quiet_when_its_reader_has_left(arguments, unbuffered):
    reading, writing = os.pipe()
    os.close(reading)
    finished = subprocess.run(
        [sys.executable, "-m", "xmdetr", *arguments],
        stdout=writing,
        stderr=subprocess.PIPE,
        env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
        check=False,
    )
    os.close(writing)
    assert (finished.returncode, finished.stderr) == (0, b"")
