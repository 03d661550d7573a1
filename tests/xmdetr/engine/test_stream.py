from hypothesis import given
from hypothesis import strategies as st

from xmdetr.engine.stream import Stream, take_turns


def turns(shares, num_steps):
    return take_turns([Stream("", None, None, share=share) for share in shares], num_steps)


def test_equal_shares_alternate():
    assert turns([1, 1], 4) == [0, 1, 0, 1]


@given(st.lists(st.integers(1, 9), min_size=1, max_size=5), st.integers(1, 4))
def test_each_round_gives_each_stream_its_share(shares, rounds):
    taken = turns(shares, rounds * sum(shares))
    assert [taken.count(i) for i in range(len(shares))] == [rounds * share for share in shares]
