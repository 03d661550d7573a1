"""A model's files cannot make `transformers` load code."""

import json
import shutil
from unittest.mock import Mock

import pytest
import transformers as hf

from tests.support.launch import refusal, start
from xmdetr import UserError
from xmdetr.vqa import stock

KERNEL = "nobody/kernel"


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


@pytest.fixture
def vit(encoders, tmp_path):
    return shutil.copytree(encoders / "vit", tmp_path / "vit")


def change(file, changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


@pytest.mark.parametrize(
    "changes",
    [
        {"_attn_implementation_internal": KERNEL},
        {"_experts_implementation_internal": KERNEL},
        {"attn_implementation": {"": KERNEL}},
        {"attn_implementation": "flash_attention_2"},
        {"vision_config": {"_attn_implementation": KERNEL}},
        {"quantization_config": {"quant_method": "eetq"}},
        {"configuration_files": ["config.1.0.0.json"]},
    ],
    ids=str,
)
def test_a_config_that_names_code_never_reaches_transformers(changes, vit):
    change(vit / "config.json", changes)
    kind = Mock()
    with pytest.raises(UserError, match=r"config\.json: '\w+' could load code"):
        stock.pretrained(kind, str(vit))
    kind.from_pretrained.assert_not_called()


def test_a_command_names_the_file_and_the_key(vit, world, tiny, tmp_path):
    change(vit / "config.json", {"_attn_implementation_internal": "no kernel/of any hub"})
    flags = ["--backbone", vit, "--picture_size", 32, "--n_shot", 25, "--val_size", 4]
    message = refusal("baseline", "lstm", *flags, *tiny, "--output_dir", tmp_path / "run")
    assert f"{vit / 'config.json'}: '_attn_implementation_internal'" in message


def test_the_usual_settings_load(vit):
    change(
        vit / "config.json", {"_attn_implementation_autoset": True, "attn_implementation": "sdpa"}
    )
    assert stock.pretrained(hf.ViTModel, str(vit), add_pooling_layer=False).config.hidden_size == 32


def test_an_adapter_cannot_lead_to_another_model(vit, monkeypatch):
    (vit / "adapter_config.json").write_text(json.dumps({"base_model_name_or_path": str(vit)}))
    monkeypatch.setattr(stock, "is_peft_available", lambda: True)
    with pytest.raises(UserError, match=r"adapter_config\.json"):
        stock.pretrained(Mock(), str(vit))


def test_a_hub_model_is_loaded_at_the_commit_that_was_checked(vit, tmp_path, monkeypatch):
    repository, commit = tmp_path / "hub/models--nobody--vit", "a" * 40
    shutil.copytree(vit, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    kind = Mock(wraps=hf.ViTModel)
    stock.pretrained(kind, "nobody/vit", add_pooling_layer=False)
    assert kind.from_pretrained.call_args.kwargs["revision"] == commit


@pytest.mark.parametrize("file", ["config.json", "tokenizer_config.json"])
def test_a_translators_own_code_is_never_run(file, world, tmp_path):
    folder, marker = tmp_path / "t5", tmp_path / "ran"
    sizes = {"d_model": 4, "d_kv": 2, "d_ff": 4, "num_layers": 1, "num_heads": 2, "vocab_size": 9}
    hf.T5ForConditionalGeneration(hf.T5Config(**sizes)).save_pretrained(folder)
    (folder / "custom_generate").mkdir()
    for name in ("own.py", "custom_generate/generate.py"):
        (folder / name).write_text(f"open({str(marker)!r}, 'w')")
    (folder / "tokenizer_config.json").write_text("{}")
    classes = dict.fromkeys(("AutoConfig", "AutoModelForSeq2SeqLM"), "own.Own")
    own = {"auto_map": classes | {"AutoTokenizer": ["own.Own", None]}}
    change(folder / file, own | {"model_type": "own", "tokenizer_class": "Own"})
    questions = world / "annotations/fewshot/en/test.json"
    flags = ["--questions", questions, "--lang", "de", "--output", tmp_path / "de.json"]
    finished = start("translate", "--model", folder, *flags).wait()
    assert "error: Could not load" in finished.output and not marker.exists()
