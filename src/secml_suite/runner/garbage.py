"""Keeps the cycle collector off the libraries' objects, where it would take 40% of a command's start and end."""

import gc


def collect_rarely() -> None:
    """Young objects are collected as ever, but all objects a hundredth as often."""
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, 1000)
