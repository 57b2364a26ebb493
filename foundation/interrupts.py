"""Ctrl-C and `kill` unwind a command quietly, which stops Ray and removes unfinished files.

An exception raised at just any moment would not do. Inside an import it can abort the process, and
libraries swallow it or turn it into another. So it waits for a safe moment, and is raised again
until it gets through. A second signal does not wait.
"""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_RETRY_S = 0.05

_received: list[int] = []
_holds: list[None] = []


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """After a signal, exit with 128 plus its number, whatever the block raises."""
    # One that the caller ignores, as `nohup` does, stays ignored.
    numbers = [
        number
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if signal.getsignal(number) != signal.SIG_IGN
    ]
    try:
        for number in numbers:
            signal.signal(number, _receive)
        yield
    finally:
        with uninterrupted():
            for number in numbers:
                signal.signal(number, signal.SIG_DFL)
            if _received:
                signal.setitimer(signal.ITIMER_REAL, 0)
                sys.exit(128 + _received[0])


@contextmanager
def uninterrupted() -> Iterator[None]:
    """For a few quick steps that must happen together."""
    _holds.append(None)
    try:
        yield
    finally:
        _holds.pop()


def _receive(number: int, frame: FrameType | None) -> None:
    _received.append(number)
    sys.unraisablehook = lambda unraisable: None
    signal.signal(signal.SIGALRM, _stop_if_safe)
    signal.setitimer(signal.ITIMER_REAL, _RETRY_S, _RETRY_S)
    if len(_received) > 1 and not _holds:
        raise KeyboardInterrupt
    _stop_if_safe(number, frame)


def _stop_if_safe(number: int, frame: FrameType | None) -> None:
    if _holds or sys.exception():  # With an exception under way, this is cleaning up.
        return
    while frame:
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            return
        frame = frame.f_back
    raise KeyboardInterrupt
