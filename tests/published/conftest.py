"""Full-size synthetic checkpoints, in the published layouts."""

import json

import pytest
import torch

from tests.reference import synthetic_checkpoint

SIZES = {"obj": 3, "attr": 403, "rel": 1594, "global": 111, "cat": 678}


@pytest.fixture(scope="session")
def checkpoint_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoints")

    def written(name):
        if not (folder / name).exists():
            torch.save(synthetic_checkpoint.checkpoint(name, 0), folder / name)
        return folder / name

    yield written
    for file in folder.iterdir():  # pytest would keep these gigabytes for three runs
        file.unlink()


@pytest.fixture(scope="session")
def answers_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("answers") / "gqa_answer2id_by_type.json"
    heads = {
        f"answer_{head}": {f"{head}{n}": n for n in range(size - 1)} | {"unknown": size - 1}
        for head, size in SIZES.items()
    }
    path.write_text(json.dumps(heads))
    return path
