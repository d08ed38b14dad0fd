"""Progress bars that appear only on long work."""

import sys
from typing import Any

from tqdm import tqdm

enabled = True


def bar(description: str, total: float, initial: float = 0) -> "tqdm[Any]":
    """A bar with an estimate of the time left. In a log file it is written twice a minute."""
    pause_s = 0.2 if sys.stderr.isatty() else 30.0
    return tqdm(
        desc=description,
        total=total,
        initial=initial,
        delay=max(pause_s, 1.0),
        mininterval=pause_s,
        maxinterval=60,
        leave=False,
        disable=not enabled,
        smoothing=0.05,
        bar_format="{desc} {percentage:3.0f}%|{bar:30}| {elapsed}, about {remaining} left{postfix}",
    )


def say(message: str) -> None:
    """One line for the user that does not tear a bar."""
    tqdm.write(message, file=sys.stderr)
