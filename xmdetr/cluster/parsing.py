"""Trying tasks' command lines on the real parser, before anything is queued."""

import json
import pickle
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

from mdetr.errors import UserError
from xmdetr.cluster.plan import Task
from xmdetr.cluster.sweep import Sweep

# The command line sits above this package, so it is asked in a process of its own, as a job asks.
_PARSE = """
import json, pickle, sys
from xmdetr.cli import UserError, parse
parsed = []
try:
    for command, *flags in json.load(sys.stdin):
        parsed.append(parse(command, flags))
except (UserError, OSError) as error:
    sys.exit(str(error))
finally:
    pickle.dump(parsed, sys.stdout.buffer)
"""


def parsed_options(sweep: Sweep, tasks: Sequence[Task]) -> list[Any]:
    asked = json.dumps([task.arguments for task in tasks]).encode()
    answer = subprocess.run([sys.executable, "-c", _PARSE], input=asked, capture_output=True)
    parsed = pickle.loads(answer.stdout) if answer.stdout else []
    if answer.returncode:
        task, problem = tasks[len(parsed)], answer.stderr.decode(errors="replace").strip()
        raise UserError(f"{sweep.path}, {task.stage} for {task.options['lang']}: {problem}")
    return parsed
