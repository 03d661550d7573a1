import json
import shutil
from itertools import product

import pytest
import torch
from safetensors.torch import load_file

import xmdetr
from tests.support.launch import refusal, run
from xmdetr import UserError
from xmdetr.vqa.loading import ModelLoader

QUESTION = "Welche Farbe hat der Kreis, Ölzweig?"  # the last word's tokens never trained


def logits(source, world, **options):
    model = xmdetr.load(source, precision="fp32", device="cpu", **options)
    return model.answer(world / "images/scene0.jpg", QUESTION).logits


@pytest.fixture
def pack(german_run, tmp_path):
    return shutil.copytree(german_run / "pack", tmp_path / "de/pack")


def edit_manifest(pack, **changes):
    manifest = json.loads((pack / "pack.json").read_text())
    (pack / "pack.json").write_text(json.dumps(manifest | changes))
    return manifest


def test_a_pack_moves_together_with_its_english_model(
    pack, english_run, german_run, world, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(pack.parent / "another machine"))
    with pytest.raises(UserError, match="--english_model"):
        xmdetr.load(pack)
    expected = logits(german_run, world)
    torch.testing.assert_close(logits(pack, world, english_model=english_run), expected)
    shutil.copytree(english_run / "pack", pack.parents[1] / "en/pack")
    torch.testing.assert_close(logits(pack, world), expected)


def test_a_pack_on_another_english_model_is_refused(german_run, english_run, tiny, tmp_path):
    steps = ["--lang", "en", "--max_steps", 1, "--batch_size", 1, "--eval_every", 0]
    run("train", "--load", english_run, *steps, *tiny, "--output_dir", tmp_path)
    with pytest.raises(UserError, match="has other weights"):
        xmdetr.load(german_run, english_model=tmp_path)


def test_a_flipped_bit_is_noticed(pack):
    content = bytearray((pack / "weights.safetensors").read_bytes())
    content[-1] ^= 1
    (pack / "weights.safetensors").write_bytes(content)
    with pytest.raises(UserError, match="damaged"):
        xmdetr.load(pack)


def test_a_newer_format_asks_for_an_upgrade(pack):
    edit_manifest(pack, format_version=99)
    with pytest.raises(UserError, match="Upgrade xmdetr"):
        xmdetr.load(pack)


@pytest.mark.parametrize("lang", ["en", "de"])
def test_an_export_answers_like_its_pack(lang, german_run, world, tmp_path):
    source = german_run.with_name(lang)
    run("export", "--load", source, "--output_dir", tmp_path)
    answers = tmp_path / "gqa_answer2id_by_type.json"
    exported = logits(tmp_path / "checkpoint.pth", world, answers=answers)
    torch.testing.assert_close(exported, logits(source, world))
    assert "not empty" in refusal("export", "--load", source, "--output_dir", tmp_path)


def test_an_exported_adapter_has_the_adapters_librarys_layout(german_run, tmp_path):
    run("export", "--load", german_run, "--output_dir", tmp_path)
    ours = ModelLoader().load(str(german_run)).mdetr.text_encoder.state_dict()
    names = [
        f"encoder.layer.{layer}.output.adapters.lm_adapter.adapter_{part}.{kind}"
        for layer, part, kind in product((0, 1), ("down.0", "up"), ("weight", "bias"))
    ]
    folder = tmp_path / "adapter"
    pickled = torch.load(folder / "pytorch_adapter.bin", weights_only=True)
    for stored in (load_file(folder / "adapter.safetensors"), pickled):
        torch.testing.assert_close(stored, {name: ours[name] for name in names})
    described = json.loads((folder / "adapter_config.json").read_text())
    assert (described["name"], described["config"]["reduction_factor"]) == ("lm_adapter", 16)


def test_every_command_takes_a_published_xmdetr_file(german_run, world, tiny, tmp_path):
    captions = ["--contrastive_path", world / "captions.json"]
    run("contrastive", "--load", german_run, "--lang", "de", *captions, "--epochs", 1, *tiny,
        "--output_dir", tmp_path / "captioned")  # fmt: skip
    run("export", "--load", tmp_path / "captioned", "--output_dir", tmp_path / "file")
    answers = ["--answers", tmp_path / "file/gqa_answer2id_by_type.json"]
    source = ["--load", tmp_path / "file/checkpoint.pth", *answers, "--lang", "de", *tiny]
    commands = {
        "train": ["--max_steps", 2, "--mlm_dir", world / "de.txt"],
        "contrastive": [*captions, "--epochs", 1],
        "finetune": ["--n_shot", 25, "--epochs", 1],
    }
    for command, flags in commands.items():
        run(command, *source, *flags, "--output_dir", tmp_path / command)
        assert xmdetr.load(tmp_path / command).lang == "de"
    assert "agreement" not in run("evaluate", *source, "--output_dir", tmp_path / "a")
    english = ["--english_model", german_run.with_name("en")]
    assert "agreement" in run("evaluate", *source, *english, "--output_dir", tmp_path / "b")
