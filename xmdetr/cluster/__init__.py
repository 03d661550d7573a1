"""Sweeps of many runs, on SLURM or on this machine."""
