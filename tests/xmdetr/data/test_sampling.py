from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xmdetr.data.sampling import EpochSampler, hold_out, in_batches, share_of

PICTURES = st.lists(st.integers(0, 6), min_size=1, max_size=60).map(
    lambda numbers: np.unique(numbers, return_inverse=True)[1]
)


@pytest.mark.parametrize("ranks", [1, 2, 3, 8, 32])
def test_27_questions_all_train_once_an_epoch_on_any_number_of_ranks(ranks):
    sampler = EpochSampler(np.arange(27), np.zeros(27, int), 4, 16 * ranks, seed=0)
    trained = [
        draw.index
        for update in islice(sampler.updates(0), sampler.updates_per_epoch)
        for rank in range(ranks)
        for batch in in_batches(share_of(update, rank, ranks), 16)
        for draw in batch
    ]
    assert sorted(trained) == list(range(27)) != trained


def test_ranks_epochs_and_seeds_get_different_samples():
    def share(rank=0, update=0, seed=0):
        sampler = EpochSampler(np.arange(100), np.arange(100), 1, 20, seed)
        return {draw.index for draw in share_of(next(sampler.updates(update)), rank, 2)}

    assert share().isdisjoint(share(rank=1))
    assert share() not in (share(update=5), share(seed=1), set(range(10)))


@given(PICTURES, st.integers(1, 5), st.integers(1, 20), st.integers(0, 30))
def test_groups_stay_on_one_picture_and_a_later_start_is_the_same_run(pictures, size, most, first):
    sampler = EpochSampler(np.arange(len(pictures)), pictures, size, most, seed=1)
    updates = list(islice(sampler.updates(0), first + 3))
    assert updates[first:] == list(islice(sampler.updates(first), 3))
    assert all(0 < len(update) <= most for update in updates)
    for draw in updates[-1]:
        assert draw.index in draw.group and len(draw.group) <= size
        assert len(set(pictures[list(draw.group)])) == 1


@given(PICTURES, st.integers(1, 30))
def test_held_out_samples_share_no_picture_with_training(pictures, most):
    training, held = hold_out(pictures, most, 0.1)
    assert len(training) and len(held) <= most and bool(len(held)) == (pictures.max() > 0)
    assert set(pictures[training]).isdisjoint(pictures[held])
