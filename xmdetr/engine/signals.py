"""Turning a scheduler's warning, or Ctrl-C, into a request to stop between two batches."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1, signal.SIGUSR2, signal.SIGHUP)
STOPPED_EARLY = 75  # the exit status; sysexits.h's "try again"


class Stopped(SystemExit):
    def __init__(self) -> None:
        super().__init__(STOPPED_EARLY)


class StopRequests:
    """Whether this process has been told to stop. `loader.load` makes the ranks agree on it."""

    def __init__(self) -> None:
        self.watched = False
        self._signalled = self._at_once = False
        self._torchrun = os.getppid() if "TORCHELASTIC_RUN_ID" in os.environ else None

    @property
    def pending(self) -> bool:
        # torchrun dies of SIGUSR1 and SIGUSR2 without passing them on.
        return self._signalled or self._torchrun not in (None, os.getppid())

    @contextmanager
    def watching(self, at_once: bool) -> Iterator[None]:
        """With `at_once`, a signal raises `Stopped` wherever the process is, until `defer`."""
        self.watched, self._at_once = True, at_once
        with on_stop_signals(self._note):
            try:
                yield
            finally:
                self.watched = self._at_once = False

    def defer(self) -> None:
        self._at_once = False

    def _note(self, _number: int) -> None:
        self._signalled = True
        if self._at_once:
            self.defer()
            raise Stopped


@contextmanager
def on_stop_signals(note: Callable[[int], None]) -> Iterator[None]:
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    numbers = [n for n in STOP_SIGNALS if not (n == signal.SIGHUP and under_nohup)]
    numbers *= threading.current_thread() is threading.main_thread()  # no other gets signals
    previous = {n: signal.signal(n, lambda received, _: note(received)) for n in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextmanager
def stop_signals_held_back() -> Iterator[None]:
    """They arrive afterwards. A process that is started meanwhile keeps them blocked."""
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)
