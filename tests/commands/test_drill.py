"""SIGKILL at seeded random moments. Each is a short random time after a random landmark."""

import signal
from random import Random

import pytest

from tests.support.faults import At, Send, run_with
from tests.support.launch import run
from tests.support.runs import outcome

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
VICTIMS = [(0, 1), (0,), (1,)]


@pytest.fixture(scope="module")
def unbroken(unbroken_on_two):
    return outcome(unbroken_on_two)


@pytest.mark.parametrize(
    "seed", [*range(50, 54), *(pytest.param(seed, marks=pytest.mark.drill) for seed in range(50))]
)
def test_a_killed_run_resumes_to_the_same_weights(seed, train, unbroken, tmp_path):
    random = Random(seed)
    place = list(LANDMARKS)[seed % len(LANDMARKS)]
    calls, seconds = LANDMARKS[place]
    victims = VICTIMS[seed % len(VICTIMS)]
    kill = Send(signal.SIGKILL, victims, delay=random.uniform(0, seconds))
    command = [*train, "--num_workers", random.randrange(2), "--output_dir", tmp_path]
    killed = run_with(kill, At(place, random.randint(1, calls)), *command, ranks=2)
    assert -signal.SIGKILL in killed.statuses, killed.output
    run(*command, ranks=2)
    assert outcome(tmp_path) == unbroken
