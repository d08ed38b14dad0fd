"""Stopping: SIGINT and SIGTERM become an exception, and no worker outlives its parent."""

import os
import signal
import threading
import time
from types import FrameType

import psutil

from secml_suite.errors import Interrupted

_GRACE_S = 10
_received: list[int] = []


def _stop(number: int, frame: FrameType | None) -> None:
    _received.append(number)
    if len(_received) == 1:  # a second signal must not cut the clean-up short
        _exit_later(number)
        raise Interrupted(number)


def _exit_later(number: int) -> None:
    """In case a library swallows the exception, or the clean-up hangs."""
    timer = threading.Timer(2 * _GRACE_S, os._exit, [128 + number])
    timer.daemon = True
    timer.start()


def install(*numbers: signal.Signals) -> None:
    for number in numbers:
        signal.signal(number, _stop)


def check() -> None:
    """Raises again a signal that a library has swallowed or wrapped."""
    if _received:
        raise Interrupted(_received[0])


def end_with(pid: int) -> None:
    """Terminates this process once the process `pid` is gone."""

    def watch() -> None:
        try:
            parent = psutil.Process(pid)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        except psutil.NoSuchProcess:
            pass
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(_GRACE_S)
        os._exit(128 + signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()
