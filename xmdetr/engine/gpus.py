"""Whether a process is meant to have a GPU, told without PyTorch, which may be unable to see it."""

import os
from pathlib import Path

_SLURM = ("SLURM_GPUS_ON_NODE", "SLURM_STEP_GPUS", "SLURM_JOB_GPUS")
_DEVICES = Path("/dev")


def given_gpus() -> str | None:
    """What shows that there are GPUs for this process, if anything does."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible in ("", "-1", "NoDevFiles"):
        return None
    if "SLURM_JOB_ID" in os.environ:  # the node's other GPUs belong to other jobs
        named = [name for name in _SLURM if os.environ.get(name)]
        is_none = not named or os.environ.get("SLURM_GPUS_ON_NODE") == "0"
        return None if is_none else f"{named[0]}={os.environ[named[0]]}"
    if visible:
        return f"CUDA_VISIBLE_DEVICES={visible}"
    return min(map(str, _DEVICES.glob("nvidia[0-9]*")), default=None)
