"""Stands in for a command: it reports what it sees, and does as `behaviour` says."""

import json
import os
import signal
import sys
import time
from pathlib import Path

behaviour, folder = sys.argv[1], Path(sys.argv[sys.argv.index("--output_dir") + 1])
rank = os.environ["RANK"]
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
(folder / "checkpoints").mkdir(parents=True, exist_ok=True)
start = len(list(folder.glob(f"started-*-{rank}")))
report = {"worker": os.getppid(), **os.environ}
(folder / f"report-{rank}").write_text(json.dumps(report))
(folder / f"started-{start}-{rank}").touch()

if behaviour == "second rank fails" and rank == "1":
    sys.exit(3)
if behaviour == f"finishes at start {start}":
    (folder / "pack").mkdir(exist_ok=True)
    sys.exit(0)
signal.sigwait([signal.SIGTERM])
if behaviour == "hangs":
    time.sleep(3600)
if behaviour != "never saves":
    time.sleep(1.2 * (start == 0 and rank == "1"))  # the local executor kills after one second
    (folder / f"checkpoints/step-{start}-{rank}").touch()
sys.exit(75)
