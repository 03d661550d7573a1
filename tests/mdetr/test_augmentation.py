from random import Random

import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from mdetr.augmentation import boxes_in_view, random_short_side, random_view

SIDES = st.integers(1, 300)
CORNERS = st.lists(st.tuples(*[st.floats(0, 1)] * 4), max_size=3)


@given(SIDES, SIDES, CORNERS, st.integers(0, 999))
def test_a_view_keeps_every_box(width, height, corners, seed):
    boxes = torch.tensor(corners).view(-1, 2, 2).sort(1).values.view(-1, 4)
    view = random_view(Image.new("RGB", (width, height)), 64, boxes, Random(seed))
    moved = boxes_in_view(boxes, view.region)
    assert ((moved > -1e-5) & (moved < 1 + 1e-5)).all()


def test_a_box_stays_on_its_pixels_and_is_never_flipped():
    picture, box = Image.new("RGB", (200, 100)), torch.tensor([[0.1, 0.5, 0.4, 0.9]])
    picture.paste("white", (20, 50, 80, 90))
    views = [random_view(picture, 160, box, Random(seed)) for seed in range(20)]
    for view in views:
        rows, columns = (view.pixels[..., 0] > 127).nonzero().T
        drawn = torch.stack([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
        size = torch.tensor([view.pixels.shape[1], view.pixels.shape[0]] * 2)
        assert (boxes_in_view(box, view.region) * size - drawn).abs().max() <= 1
    assert 5 < sum(view.region != (0, 0, 1, 1) for view in views) < 15


def test_short_sides_are_the_published_ones():
    sides = {random_short_side(800, Random(seed)) for seed in range(200)}
    assert sides == set(range(480, 801, 32))
