"""What `submit` can be told. The comments on fields are the text of `--help`."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class SubmitOptions:
    """Run a sweep over languages, shots and seeds, on SLURM or on this machine."""
