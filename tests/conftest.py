import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from tests.support.blip import write_blip
from tests.support.encoders import write_encoders
from tests.support.launch import run
from tests.support.server import FileServer
from xmdetr.demo.settings import data_flags, english_flags, german_flags
from xmdetr.demo.world import write_world

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps the default --cache_dir out of the user's home. Hub models stay where they are."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    os.environ.setdefault("HF_HOME", str(usual / "huggingface"))
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with FileServer() as running:
        yield running


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("XMDETR_DATA"):
        pytest.skip("needs real data: make test DATA=FOLDER")
    return Path(os.environ["XMDETR_DATA"])


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    """The demo's inputs, with fewer scenes. Tests must not change them."""
    folder = tmp_path_factory.mktemp("world")
    write_world(folder, num_training=200, num_held_out=20)
    return folder


@pytest.fixture(scope="session")
def encoders(world, tmp_path_factory):
    return write_encoders(world, tmp_path_factory.mktemp("encoders"))


@pytest.fixture(scope="session")
def baseline(encoders):
    """The command for a tiny one, up to its data."""

    def command(name, backbone="vit"):
        roberta, narrow = ["--text_encoder_type", encoders / "roberta"], ["--hidden_dim", 48]
        own = {
            "visualbert": ["--text_encoder_type", encoders / "bert", "--layers", 1],
            "late-fusion": [*roberta, *narrow],
            "cross-attention": [*roberta, *narrow, "--nheads", 2, "--layers", 1],
            "transformer": [*narrow, "--nheads", 2, "--layers", 1],
        }
        vision = ["--backbone", encoders / backbone, "--picture_size", 32] if backbone else []
        return ["baseline", name, *vision, *own.get(name, narrow), "--lr", 1e-2, "--dropout", 0]

    return command


@pytest.fixture(scope="session")
def tiny(world):
    """The flags that point any command at `world`, in a form that gives the same bits each time."""
    return [*data_flags(world), "--precision", "fp32", "--device", "cpu"]


@pytest.fixture(scope="session")
def english_run(world, tiny, tmp_path_factory):
    """A tiny English model, trained just enough that its answers depend on its input."""
    folder = tmp_path_factory.mktemp("runs") / "en"
    schedule = ["--max_steps", 100, "--lr", 1e-3, "--gradient_accumulation", 1, "--no_augment"]
    run("train", *english_flags(world), *tiny, *schedule, "--output_dir", folder)
    return folder


@pytest.fixture(scope="session")
def adapt(world, tiny, english_run):
    """`run(*adapt, "--max_steps", N, "--output_dir", FOLDER)` teaches that model German."""
    return ["train", "--load", english_run, *german_flags(world), *tiny]


@pytest.fixture(scope="session")
def german_run(adapt, english_run):
    folder = english_run.with_name("de")
    run(*adapt, "--max_steps", 20, "--lr", 3e-3, "--batch_size", 4, "--output_dir", folder, ranks=2)
    return folder


@pytest.fixture(scope="session")
def blip(world, tmp_path_factory):
    return write_blip(world, tmp_path_factory.mktemp("models") / "blip")


def pytest_collection_modifyitems(items):
    """The full-size tests go first, or one worker would finish them alone."""
    items.sort(key=lambda item: "published" not in item.path.parts)
