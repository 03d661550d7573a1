import pytest

from tests.support.launch import run
from tests.support.runs import SHORT_TRAINING


@pytest.fixture(scope="session")
def train(adapt):
    return [*adapt, *SHORT_TRAINING]


@pytest.fixture(scope="session")
def unbroken_on_two(train, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    run(*train, "--output_dir", folder, ranks=2)
    return folder
