import argparse
import json
from pathlib import Path

import pytest
import torch

import xmdetr
from tests.support.launch import run
from xmdetr import UserError


@pytest.fixture(scope="module")
def exported(english_run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    run("export", "--load", english_run, "--output_dir", folder)
    return folder


@pytest.fixture
def content(exported):
    with torch.serialization.safe_globals([argparse.Namespace]):
        return torch.load(exported / "checkpoint.pth")


@pytest.fixture
def load(exported, tmp_path):
    def saved_and_loaded(content, **how):
        torch.save(content, tmp_path / "checkpoint", **how)
        return xmdetr.load(tmp_path / "checkpoint", answers=exported / "gqa_answer2id_by_type.json")

    return saved_and_loaded


@pytest.mark.parametrize(
    ("key", "value", "problem"),
    [
        ("transformer.decoder.layers.1.norm4.bias", None, "missing"),
        ("input_proj.bias", torch.zeros(3), "misshapen"),
        ("mask_head.weight", torch.zeros(3), "unexpected"),
    ],
)
def test_a_wrong_weight_is_named(key, value, problem, content, load):
    weights = content["model"] | {key: value}
    content["model"] = {name: tensor for name, tensor in weights.items() if tensor is not None}
    with pytest.raises(UserError, match=f"{problem}: {key}"):
        load(content)


def test_files_from_before_the_zip_format_load(content, load):
    assert load(content, _use_new_zipfile_serialization=False).lang == "en"


@pytest.mark.parametrize("junk", [b"", b"<html>Not found</html>", b"PK\x03\x04cut off"])
def test_junk_is_refused(junk, tmp_path):
    (tmp_path / "model.pth").write_bytes(junk)
    with pytest.raises(UserError, match=r"model\.pth is damaged or not a checkpoint"):
        xmdetr.load(tmp_path / "model.pth")


@pytest.mark.parametrize("zipped", [True, False])
def test_code_in_a_pickle_is_named_and_never_run(zipped, content, load, tmp_path):
    class Marker:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    with pytest.raises(UserError, match=r"holds a \w+\.open"):
        load(content | {"extra": Marker()}, _use_new_zipfile_serialization=zipped)
    assert not (tmp_path / "ran").exists()


def test_an_export_has_the_published_keys(checkpoint_file, answers_file, tmp_path):
    source = checkpoint_file("xmdetr_eb5_contrastive")
    run("export", "--load", source, "--answers", answers_file, "--output_dir", tmp_path)
    with torch.serialization.safe_globals([argparse.Namespace]):
        weights = torch.load(tmp_path / "checkpoint.pth", mmap=True)["model"]
    (tmp_path / "checkpoint.pth").unlink()
    expected = {}
    for file in (Path(__file__).parents[1] / "reference").glob("xmdetr*.keys.json"):
        expected |= {key: entry["shape"] for key, entry in json.loads(file.read_text()).items()}
    assert {key: list(value.shape) for key, value in weights.items()} == expected
