import argparse
import json
import pickle
from collections import defaultdict, deque
from datetime import UTC, datetime
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import xmdetr
from mdetr.published import read_checkpoint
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


@pytest.mark.parametrize("zipped", [True, False])
def test_what_a_training_script_leaves_beside_the_weights_is_no_obstacle(zipped, content, load):
    args = content["args"]
    args.output_dir, args.data = Path("/runs/gqa"), PureWindowsPath("C:/gqa")
    args.nheads, args.backbone = np.int64(args.nheads), np.str_(args.backbone)
    content |= {
        "best": np.float64(0.6),
        "random": np.random.RandomState(0).get_state(),
        "history": defaultdict(list, loss=deque([np.float32(1), np.bool_(True)], maxlen=20)),
        "about": SimpleNamespace(torch=torch.__version__, when=datetime.now(UTC), seen=range(3)),
    }
    assert load(content, _use_new_zipfile_serialization=zipped).lang == "en"


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (b"pathlib\nPosixPath", b"pathlib\nWindowsPath"),
        (b"pathlib\nPosixPath", b"pathlib._local\nPosixPath"),
        (b"numpy._core.multiarray", b"numpy.core.multiarray"),
        (b"numpy.core.multiarray", b"numpy._core.multiarray"),
    ],
)
def test_other_systems_and_versions_names_for_types_are_read(ours, theirs, tmp_path):
    file, args = tmp_path / "model.pth", argparse.Namespace(folder=Path("/a/b"), n=np.int32(7))
    torch.save({"model": {}, "args": args}, file, _use_new_zipfile_serialization=False)
    file.write_bytes(file.read_bytes().replace(ours, theirs))
    assert read_checkpoint(file).args == {"folder": "/a/b", "n": 7}


def test_code_inside_a_numpy_value_is_never_run(content, load, tmp_path):
    class Marker:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    class Scalar:
        def __reduce__(self):
            return np.float64(0).__reduce__()[0], (np.dtype(object), pickle.dumps(Marker()))

    assert load(content | {"extra": Scalar()}).lang == "en"
    with pytest.raises(UserError, match=r"holds a \w+\.open"):
        load(content | {"extra": np.array([Marker()])})
    assert not (tmp_path / "ran").exists()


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
