"""`run` and `reproduce`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import yaml
from hydra.core.override_parser.types import Override

from secml_suite import files, progress
from secml_suite.errors import UserError
from secml_suite.report import named_sweeps
from secml_suite.runner.identity import data_paths
from secml_suite.runner.plan import Job, Planner, planner

if TYPE_CHECKING:
    from secml_suite.tracking.store import Store


def _separate(plans: Planner, texts: Sequence[str]) -> tuple[list[Override], list[str]]:
    """The jobs' overrides, and those of Hydra's own keys."""
    overrides = [plans.parse(text) for text in texts]
    launcher = [override for override in overrides if override.is_hydra_override()]
    for override in launcher:
        if override.key_or_group == "hydra/launcher":
            plans.check_choice("hydra/launcher", override.value())
    lines = [override.input_line or "" for override in launcher]
    if lines:
        plans.launcher_config(lines, Path())
    return [override for override in overrides if not override.is_hydra_override()], lines


def jobs_of(plans: Planner, overrides: Sequence[Override], *, multirun: bool) -> list[Job]:
    if not multirun and (swept := [each for each in overrides if each.is_sweep_override()]):
        raise UserError(f"{swept[0].input_line} is a sweep: add -m, or write a list as [a,b]")
    return [plans.job(point) for point in plans.expand(overrides)]


def run(texts: Sequence[str], *, multirun: bool, config_dir: Path | None, show: bool) -> int:
    with planner(config_dir) as plans:
        overrides, launcher = _separate(plans, texts)
        jobs = jobs_of(plans, overrides, multirun=multirun)
        if show:
            print(yaml.safe_dump_all((job.common.model_dump() | job.values for job in jobs), sort_keys=False), end="")
            return 0
        if multirun or any(line.startswith("hydra/launcher") for line in launcher):
            return _sweep(plans, launcher, jobs)
    return _single(jobs[0])


def reproduce(words: Sequence[str], store: Path) -> int:
    known = named_sweeps.load()
    names, texts = [word for word in words if "=" not in word], [word for word in words if "=" in word]
    if not words:
        width = max(map(len, known))
        print("\n".join(f"{name:{width}}  {sweep.about}" for name, sweep in known.items()))
        print("\nRun one with `secml-suite reproduce NAME [scale=paper] [seed=0,1,2]`, or all with `all`.")
        return 0
    if unknown := set(names) - {"all", *known}:
        raise UserError(f"there is no sweep {unknown.pop()}: choose from {', '.join(known)} or all")
    with planner() as plans:
        typed, launcher = _separate(plans, texts)
        jobs = []
        for name in known if "all" in names or not names else names:
            for grid in known[name].grids:
                own = [plans.parse(text) for text in (f"experiment={known[name].experiment}", *grid)]
                latest = {each.key_or_group: each for each in (*own, plans.literal("store", str(store)), *typed)}
                jobs += [plans.job(point) for point in plans.expand(list(latest.values()))]
        return _sweep(plans, launcher, jobs)


def execute_one(job: Job) -> tuple["Store", str]:
    for key, path in data_paths(job.study()[1]):
        if not path.exists():
            raise UserError(f"{key}={path}: there is no such file")
        if path.is_file():
            files.check(path)
    # Imported late, so that a mistake in the config is reported sooner.
    from secml_suite.runner.job import execute
    from secml_suite.tracking.store import Store

    store = Store(job.common.store, create=True)
    store.close_dead_runs()
    run_id, reused = execute(job, store)
    if reused:
        progress.say("Reusing a finished run with the same config, data and code; force=true runs it again.")
    return store, run_id


def _single(job: Job) -> int:
    store, run_id = execute_one(job)
    from secml_suite.report import terminal

    print(terminal.results(job.name, store.summary(store.find(run_id))))
    print(f"Run:    {run_id}\nReport: {store.file(run_id, 'report.html')}")
    return 0


def _sweep(plans: Planner, launcher: list[str], jobs: list[Job]) -> int:
    from secml_suite.report import comparison, terminal
    from secml_suite.runner.sweep import sweep
    from secml_suite.tracking.store import Store

    if len({job.common.store for job in jobs}) > 1:
        raise UserError("store takes one folder; quote it if its name has a comma: store=\"'a,b'\"")
    store = Store(jobs[0].common.store, create=True)
    store.close_dead_runs()
    outcomes = sweep(plans, launcher, jobs, store)
    failures = [(job, outcome) for job, outcome in outcomes if outcome.status in ("failed", "died")]
    done = [(job.name, outcome.detail) for job, outcome in outcomes if outcome.status in ("finished", "reused")]
    try:
        if done:
            print(terminal.overview([(name, store.summary(store.find(run_id))) for name, run_id in done]))
            print(f"Report: {comparison.write(store)}", flush=True)
    finally:
        if failures:
            progress.say(f"{len(failures)} of {len(outcomes)} jobs failed; the same command tries them again:")
        for job, outcome in failures:
            progress.say(f"  {job.name}: {outcome.detail}")
    return 1 if failures else 0
