"""Turning a scheduler's warning, or Ctrl-C, into a request to stop after the current step."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1, signal.SIGUSR2)


@contextmanager
def noting_stop_signals() -> Iterator[list[int]]:
    """Yield the list of the signals received so far."""
    received: list[int] = []
    previous = {
        n: signal.signal(n, lambda number, _: received.append(number)) for n in STOP_SIGNALS
    }
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
