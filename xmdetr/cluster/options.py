"""What `submit` can be told. The comments on fields are the text of `--help`."""

from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional

from mdetr.errors import UserError
from xmdetr.options import Switch


@dataclass(frozen=True, kw_only=True)
class SubmitOptions:
    """Run a sweep over languages, shots and seeds, on SLURM or on this machine."""

    # The sweep file, such as slurm/xgqa.json.
    sweep: Positional[Path]
    # Where the runs go. Default: the sweep's output_dir, else runs/<name of the sweep>.
    output_dir: Path | None = None
    # What {data} stands for in the sweep's options. Default: the sweep's data.
    data: Path | None = None
    # Run the jobs here, one after another, and not on SLURM.
    local: Switch = False
    # Check the sweep and print the jobs that are missing, without starting any.
    dry_run: Switch = False
    # Print the state of every job, without starting any.
    status: Switch = False

    def __post_init__(self) -> None:
        if self.status and self.dry_run:
            raise UserError("Give --status or --dry_run, not both.")
