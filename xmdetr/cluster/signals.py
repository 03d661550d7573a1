"""Noting the signals that stop a job, in the processes that watch over its ranks."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

from xmdetr.engine.signals import STOP_SIGNALS


@contextmanager
def noted_signals() -> Iterator[list[int]]:
    """Yield the list of those received so far."""
    received: list[int] = []
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    numbers = [n for n in STOP_SIGNALS if not (n == signal.SIGHUP and under_nohup)]
    previous = {n: signal.signal(n, lambda got, _: received.append(got)) for n in numbers}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
