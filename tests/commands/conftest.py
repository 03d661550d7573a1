import json
import shutil

import pytest
import torch
from transformers import XLMRobertaConfig, XLMRobertaForMaskedLM

from tests.support.launch import run
from tests.support.publishers import published_files
from tests.support.runs import SHORT_TRAINING
from xmdetr.language.tokenizer import TextTokenizer


@pytest.fixture(scope="session")
def train(adapt):
    return [*adapt, *SHORT_TRAINING]


@pytest.fixture(scope="session")
def unbroken_on_two(train, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    run(*train, "--output_dir", folder, ranks=2)
    return folder


@pytest.fixture(scope="session")
def published(world, english_run, tmp_path_factory):
    exported = tmp_path_factory.mktemp("published") / "en"
    run("export", "--load", english_run, "--output_dir", exported)
    return published_files(world, exported)


@pytest.fixture
def prepare(server, published, tmp_path, monkeypatch):
    server.files |= published
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return ["prepare", "--mirror", server.url]


@pytest.fixture
def multilingual(world, tmp_path):
    """In its embeddings, "Heute" (in no dictionary) is the twin of "red"."""
    folder = shutil.copytree(world / "xlm-roberta", tmp_path / "xlm-roberta")
    tokenizer = TextTokenizer(str(folder))
    sizes = json.loads((world / "roberta/config.json").read_text())
    del sizes["model_type"]
    sizes |= {"vocab_size": tokenizer.size, "type_vocab_size": 1, "max_position_embeddings": 514}
    torch.manual_seed(0)
    model = XLMRobertaForMaskedLM(XLMRobertaConfig(**sizes))
    table = model.roberta.embeddings.word_embeddings.weight.data
    table[tokenizer.encode("Heute").ids[1]] = table[tokenizer.encode("red").ids[1]]
    model.save_pretrained(folder)
    return folder
