"""The other features as users call them, at two sizes. With --write, docs/performance.md gets the table."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import timing
import torch
from large_report import fill
from torch import nn

import secml_suite
from secml_suite.runner.plan import planner
from secml_suite.studies.cvqkd import blocks, link, models, trials
from secml_suite.studies.cvqkd.monitor import Monitor
from secml_suite.studies.modulation import recordings, simulator
from secml_suite.studies.modulation.constellation import Constellation
from secml_suite.studies.pue import claims, reports

RNG = np.random.default_rng(0)
# A child's peak memory starts at its parent's, so a small process in between measures it.
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def config(experiment):
    with planner() as plans:
        return plans.job([plans.parse(f"experiment={experiment}")]).study()[1]


def command(*words):
    program = Path(sys.executable).with_name("secml-suite")
    return f", {int(subprocess.check_output([sys.executable, '-c', PEAK, program, *words])) / 2**20:.2f} GB"


def row(name, unit, sizes, prepare):
    """`prepare(size)` returns the work to time."""
    cells = []
    for size in sizes:
        seconds, memory = timing.timed(prepare(size))
        cells.append(f"{size:,} {unit}: {seconds:.2f} s{memory if isinstance(memory, str) else ''}")
    print(name, *cells, sep=" | ", flush=True)
    return [name, *cells]


def iq_file(samples):
    RNG.standard_normal(2 * samples, np.float32).tofile("iq.cf32")
    return Path("iq.cf32")


def reports_file(count):
    time, receiver = np.divmod(np.arange(count), 20)
    pd.DataFrame({"time": time, "tx": time % 4, "rx": receiver, "db": RNG.normal(-80, 2, count).round(2)}).to_csv(
        "r.csv"
    )
    return Path("r.csv")


def rows():
    qkd, pue = config("cvqkd"), config("pue")
    bench, source = trials.Bench(qkd.link, qkd.eve, link.generator(0)), blocks.Blocks(qkd.link, qkd.eve, 96, (0,))
    network = models.AmmCnn([4, 96, 96], 3, 8, 1, True)
    foreign = nn.Sequential(nn.Conv2d(3, 16, 3, 2), nn.ReLU(), nn.Flatten(), nn.Linear(16 * 15 * 15, 10))

    def pulses(count):
        return np.hstack(list(bench.stream("normal", count)))

    def symbols(count, name):
        x, y = pulses(count)
        np.savez(name, x=x, y=y) if name.endswith("npz") else pd.DataFrame({"x": x, "y": y}).to_csv(name, index=False)
        return name

    def steps(count, x):
        return lambda: [network(x).square().sum().backward() for _ in range(count // len(x))]

    def audit(count):
        x, effort = torch.rand(count, 3, 32, 32), secml_suite.Effort(queries=100)
        return partial(secml_suite.audit, foreign, x, foreign(x).argmax(1), budgets=[0.05, 0.1, 0.2], effort=effort)

    def predict(run, path, *options):
        return partial(command, "predict", run.id, path, *options)

    def report(count):
        fill(Path(f"store{count}"), count)
        return partial(command, "report", "--store", f"store{count}")

    starts = {"--help": ["run", "--help"], "a checked config": ["run", "experiment=modulation", "--cfg"]}
    yield [
        "Start-up",
        *(f"{name}: {timing.timed(partial(command, *words))[0]:.2f} s" for name, words in starts.items()),
    ]
    yield row("I/Q simulator", "frames", (1000, 30_000), lambda n: partial(simulator.simulate, "QAM16", 10, n, RNG))
    yield row(
        "CV-QKD simulator", "blocks", (100, 3000), lambda n: lambda: [len(source[i]) for i in torch.arange(n).split(64)]
    )
    yield row(
        "PUE simulator, 120 claims each",
        "topologies",
        (2, 20),
        lambda n: partial(claims.simulate, pue.network, pue.attacker, n, 5, 0),
    )
    yield row(
        "Constellation map",
        "frames",
        (1000, 30_000),
        lambda n: partial(Constellation(12, 2.5, 4), torch.randn(n, 2, 128)),
    )
    yield row("AMM-CNN, forward and back", "blocks", (320, 3200), lambda n: steps(n, source[torch.arange(64)]))
    yield row(
        "Monitor", "pulses", (10**6, 3 * 10**7), lambda n: partial(Monitor(qkd.link, *pulses(10**6)).feed, *pulses(n))
    )
    yield row(
        "Raw I/Q reader",
        "samples",
        (10**6, 3 * 10**7),
        lambda n: partial(sum, (len(part) for _, part in recordings.batches(recordings.open_file(iq_file(n)), 128))),
    )
    yield row("Reader of sensing reports", "rows", (20_000, 10**6), lambda n: partial(reports.read, reports_file(n)))
    yield row("`audit` of a small image CNN", "images", (30, 300), audit)

    smoke = partial(secml_suite.run, "scale=smoke", "attack=none")
    run = smoke("experiment=modulation", "model=compact")
    yield row("`predict`, compact model", "samples", (10**6, 10**7), lambda n: predict(run, iq_file(n)))
    run, units = smoke("experiment=cvqkd", "data.side=96"), ("shot_noise=1", "alice_shot_noise=1")
    yield row(
        "`predict`, CV-QKD from .npz",
        "pulses",
        (3 * 10**6, 3 * 10**7),
        lambda n: predict(run, symbols(n, "s.npz"), *units),
    )
    yield row(
        "`predict`, CV-QKD from CSV", "pulses", (10**6, 10**7), lambda n: predict(run, symbols(n, "s.csv"), *units)
    )
    run = smoke("experiment=pue", f"data.path={reports_file(20_000)}")
    yield row("`predict`, PUE", "rows", (300_000, 3 * 10**6), lambda n: predict(run, reports_file(n)))
    yield row("`report`", "runs", (20, 1000), report)


if __name__ == "__main__":
    timing.quiet()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        timing.publish("features", ["Work", "Small", "Large"], list(rows()))
