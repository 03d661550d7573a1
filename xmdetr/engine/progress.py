"""A progress bar on a terminal, and an occasional line in a log file."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TextColumn

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LINES = 30
_console = Console(stderr=True)


@contextmanager
def progress_bar(
    title: str, total: int, shown: bool, done: int = 0
) -> Iterator[Callable[[int, str], None]]:
    """Yield a function that takes the amount just done, and a remark."""
    remark = TextColumn("{task.fields[remark]}")
    columns = (*Progress.get_default_columns(), MofNCompleteColumn(), remark)
    live = shown and _console.is_terminal
    last_line = time.monotonic()
    with Progress(*columns, console=_console, transient=True, disable=not live) as bar:
        task = bar.add_task(title, total=total, completed=done, remark="")

        def advance(amount: int, remark: str) -> None:
            nonlocal last_line
            bar.update(task, advance=amount, remark=remark)
            if shown and not live and time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
                log.info("%s %d/%d %s", title, bar.tasks[0].completed, total, remark)
                last_line = time.monotonic()

        yield advance
