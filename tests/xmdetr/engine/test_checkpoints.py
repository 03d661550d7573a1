import pytest
import torch

from mdetr.errors import UserError
from xmdetr.engine.checkpoints import Checkpoint, Checkpoints


def save(checkpoints, *steps):
    for step in steps:
        checkpoints.save(Checkpoint(step, {"weights/w": torch.tensor([step])}, {"best": step}))


@pytest.mark.parametrize("next_step", [3, 4, 9])
def test_a_damaged_checkpoint_never_crowds_out_a_whole_one(next_step, tmp_path):
    checkpoints = Checkpoints(tmp_path)
    save(checkpoints, 2, 4)
    checkpoints.paths()[-1].write_bytes(b"junk")
    assert checkpoints.newest().step == 2
    save(checkpoints, next_step)
    assert [path.stem for path in checkpoints.paths()] == [f"step-{n:09}" for n in (2, next_step)]
    assert checkpoints.newest().notes == {"best": next_step}


def test_a_newer_format_is_refused_and_not_taken_for_damage(tmp_path):
    checkpoints = Checkpoints(tmp_path)
    save(checkpoints, 2, 4)
    path = checkpoints.paths()[-1]
    path.write_bytes(path.read_bytes().replace(b'"format_version":"1"', b'"format_version":"2"'))
    with pytest.raises(UserError, match="format version 2"):
        checkpoints.newest()
