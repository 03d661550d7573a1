"""Asking SLURM about jobs. It needs no accounting database."""

import os
import subprocess

from mdetr.errors import UserError


def queued_jobs(job_name: str) -> dict[str, tuple[str, str]]:
    """The state and its reason, by id, of each job that has not ended."""
    listing = slurm_command(
        "squeue", "--all", "--array", "--noheader", f"--name={job_name}", "--format=%i|%T|%r"
    )
    rows = (line.strip().split("|", 2) for line in listing.splitlines())
    return {job_id: (state, reason) for job_id, state, reason in rows}


def slurm_command(*command: str) -> str:
    # Users set these to filter what they see, and a hidden job would be submitted twice.
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SCANCEL_"))}
    try:
        answer = subprocess.run(command, env=environment, capture_output=True, text=True)
    except FileNotFoundError:
        raise UserError(
            f"SLURM's {command[0]} is not on this machine. Go to the cluster's login node, or use "
            "--local with an --output_dir that has no SLURM jobs."
        ) from None
    if answer.returncode:
        raise UserError(f"{command[0]} failed: {answer.stderr.strip()}. Try again later.")
    return answer.stdout
