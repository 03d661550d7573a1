"""SIGKILL at seeded random moments. Each is a short random time after a random landmark."""

import signal
from random import Random

import pytest

from tests.support.faults import At, Send, run_with
from tests.support.launch import logged, run
from tests.support.runs import outcome, saved_steps

# How often rank 0 passes each landmark, and about how many seconds its work takes.
LANDMARKS = {
    "save": (6, 0.01),
    "gradients": (12, 0.05),
    "pack": (1, 0.005),
    "tensor file": (7, 0.001),
    "validation": (3, 0.05),
    "sync": (20, 0.001),
    "update": (12, 0.005),
    "start-up": (1, 0.05),
}


@pytest.fixture(scope="module")
def unbroken(unbroken_on_two):
    return outcome(unbroken_on_two)


@pytest.mark.parametrize(
    "seed",
    [*range(200, 203), *(pytest.param(seed, marks=pytest.mark.drill) for seed in range(150))],
)
def test_a_killed_run_resumes_to_the_same_weights(seed, train, unbroken, tmp_path):
    command = [*train, "--num_workers", seed // 8 % 2, "--output_dir", tmp_path]
    kill(seed, command, ranks=2)
    run(*command, ranks=2)
    assert outcome(tmp_path) == unbroken


@pytest.mark.parametrize(
    "seed", [203, *(pytest.param(seed, marks=pytest.mark.drill) for seed in range(150, 200))]
)
def test_a_killed_run_resumes_on_another_number_of_ranks(seed, train, unbroken_on_two, tmp_path):
    """Rounding then differs, so losses are compared and not bits."""
    before, after = Random(seed).sample([1, 2, 4], 2)

    def command(ranks):
        return [*train, "--batch_size", 4 // ranks, "--output_dir", tmp_path]

    kill(seed, command(before), before)
    saved = saved_steps(tmp_path)
    printed = run(*command(after), ranks=after)
    assert not saved or f"Resuming after step {saved[-1]}." in printed or "is finished" in printed
    for row, wanted in zip(logged(tmp_path), logged(unbroken_on_two), strict=True):
        assert (row["step"], row["samples"]) == (wanted["step"], wanted["samples"])
        assert row["loss"] == pytest.approx(wanted["loss"], rel=2e-3)
    assert [row["step"] for row in logged(tmp_path, "validation.jsonl")] == [4, 8, 12]


def kill(seed, command, ranks):
    random = Random(seed)
    place = list(LANDMARKS)[seed % len(LANDMARKS)]
    calls, seconds = LANDMARKS[place]
    victims = [tuple(range(ranks)), (0,), (ranks - 1,)][seed % 3]
    fault = Send(signal.SIGKILL, victims, delay=random.uniform(0, seconds))
    killed = run_with(fault, At(place, random.randint(1, calls)), *command, ranks=ranks)
    assert -signal.SIGKILL in killed.statuses, killed.output
