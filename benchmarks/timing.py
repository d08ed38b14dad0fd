"""Interleaved timings, and their tables in docs/performance.md."""

import logging
import os
import platform
import re
import statistics
import sys
import time
import warnings
from pathlib import Path

import torch

from secml_suite import hardware, progress
from secml_suite.report.export import markdown

DEVICE = hardware.best_device()
PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
REPEATS = 3


def quiet():
    progress.enabled = False
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    hardware.seed_everything(0)


def timed(work):
    """Its seconds and its answer."""
    started = time.perf_counter()
    answer = work()
    if DEVICE.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - started, answer


def fastest(candidates):
    """The key of the quickest of these trials. Each has two tries, since a first one also pays for warming up."""
    return min([*candidates, *candidates], key=lambda key: timed(candidates[key])[0])


def compare(name, peer, ours, stock, quality, *, weight=1):
    """A table row. `stock` does one `weight`th of our work, and `quality` turns a side's answers into text."""

    def in_bfloat16():
        with hardware.autocast(DEVICE):
            return stock()

    sides = [ours, stock, *[in_bfloat16] * hardware.has_bfloat16(DEVICE)]
    rounds = [[timed(side) for side in sides] for _ in range(REPEATS)]
    ratios = [sorted(weight * found[side][0] / found[0][0] for found in rounds) for side in range(1, len(sides))]
    cells = [f"{statistics.median(each):,.1f}× ({each[0]:,.1f}–{each[-1]:,.1f})" for each in ratios]
    results = " against ".join(quality([found[side][1] for found in rounds]) for side in (0, 1))
    row = [name, peer, *[*cells, "no bfloat16 here"][:2], results]
    print(" | ".join(row), flush=True)
    return row


def publish(name, header, rows):
    """Prints the table. With --write it also replaces this kind of device's on the page."""
    info = Path("/proc/cpuinfo")
    found = info.exists() and re.search(r"model name\s*: (.*)", info.read_text())
    machine = f"{found[1] if found else platform.machine()}, {os.cpu_count()} cores"
    machine = torch.cuda.get_device_name() if DEVICE.type == "cuda" else machine
    precision = "with" if hardware.has_bfloat16(DEVICE) else "without"
    table = f"{machine}, {precision} bfloat16, PyTorch {torch.__version__}:\n\n{markdown(header, rows)}"
    print(f"\n{table}")
    if "--write" in sys.argv:
        mark = f"<!-- {name} {DEVICE.type} -->"
        before, _, after = PAGE.read_text(encoding="utf-8").split(mark)
        PAGE.write_text(f"{before}{mark}\n{table}\n{mark}{after}", encoding="utf-8")
