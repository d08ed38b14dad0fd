"""Many jobs through one of Hydra's launchers. Finished ones are skipped, and no failure stops the rest."""

import os
import shutil
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from hydra._internal.callbacks import Callbacks
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from joblib import cpu_count, effective_n_jobs
from omegaconf import DictConfig, open_dict

from secml_suite import progress
from secml_suite.errors import UserError
from secml_suite.runner import signals
from secml_suite.runner.identity import Identity
from secml_suite.runner.plan import Job, Outcome, Planner
from secml_suite.runner.supervisor import Supervisor
from secml_suite.tracking.backend import explained
from secml_suite.tracking.store import Store


def sweep(planner: Planner, launcher: list[str], jobs: list[Job], store: Store) -> list[tuple[Job, Outcome]]:
    """Each distinct job with its outcome. `launcher` holds the overrides of Hydra's own keys."""
    distinct = {Identity.of(job).key: job for job in jobs}
    outcomes = {}
    for key, job in distinct.items():
        if not job.common.force and (done := store.finished(key)):
            outcomes[key] = Outcome(status="reused", detail=done.id)
    waiting = {key: job for key, job in distinct.items() if key not in outcomes}
    if outcomes:
        progress.say(
            f"Reusing {len(outcomes)} of {len(distinct)} runs: same config, data and code. force=true redoes them."
        )
    if waiting:
        try:
            found = _launch(planner, launcher, list(waiting.values()), len(distinct), store)
            for key, outcome in zip(waiting, found, strict=True):
                outcomes[key] = outcome
                if outcome.status == "died":
                    store.fail_dead_run(key, outcome.detail)
        finally:
            with suppress(UserError):
                store.close_dead_runs(waiting)
    return [(job, outcomes[key]) for key, job in distinct.items()]


def _launch(planner: Planner, launcher: list[str], jobs: list[Job], sweep_size: int, store: Store) -> list[Outcome]:
    with explained(store.folder):
        (store.folder / "sweeps").mkdir(exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix="sweep-", dir=store.folder / "sweeps"))
        for number, job in enumerate(jobs):
            (folder / f"{number}.job.json").write_text(job.model_dump_json(), encoding="utf-8")
    config = planner.launcher_config(launcher, folder)
    kind = config.hydra.runtime.choices["hydra/launcher"]
    if kind == "joblib" and config.hydra.launcher.n_jobs == 0:
        raise UserError("hydra.launcher.n_jobs=0: must be a number of workers, or -1 for one a core")
    # The share of the cores follows the whole sweep's size, so that a second attempt computes as the first did.
    workers = min(effective_n_jobs(config.hydra.launcher.n_jobs), sweep_size) if kind == "joblib" else 1
    here = kind in ("basic", "joblib")
    if kind == "submitit_slurm":
        _prepare_slurm(config, folder, store)
    elif kind == "joblib":
        config.hydra.launcher.update(n_jobs=workers, batch_size=1)
    cores = min(cpu_count(), int(os.environ.get("OMP_NUM_THREADS") or cpu_count()) * workers)
    task = Supervisor(
        folder, len(jobs), max(cores // workers, 1) if here else None, os.getpid() if here else None, workers == 1
    )
    progress.say(
        f"Running {len(jobs)} jobs" + (f", {workers} at a time." if here else f"; their logs are in {folder}.")
    )

    HydraConfig.instance().set_config(config)
    context = HydraContext(config_loader=planner.loader, callbacks=Callbacks(config))
    lost = "the launcher gave no result"
    try:
        plugin = Plugins.instance().instantiate_launcher(hydra_context=context, task_function=task, config=config)
        for returned in plugin.launch([[] for _ in jobs], initial_job_idx=0):
            _ = returned.return_value  # raises what stopped a supervisor, such as a time limit
    except Exception as error:
        signals.check()
        lost = " ".join(f"{type(error).__name__}: {error}".split())[:300]
        if kind == "submitit_slurm":
            _wait_for_slurm(config.hydra.launcher.name)
    finally:
        if kind == "submitit_slurm":
            subprocess.run(["scancel", "--me", "--name", config.hydra.launcher.name], check=False)
    files = [folder / f"{number}.outcome.json" for number in range(len(jobs))]
    return [
        Outcome.model_validate_json(file.read_bytes()) if file.exists() else Outcome(status="died", detail=lost)
        for file in files
    ]


def _prepare_slurm(config: DictConfig, folder: Path, store: Store) -> None:
    if shutil.which("sbatch") is None:
        raise UserError("hydra/launcher=submitit_slurm needs Slurm, but sbatch is not on the PATH")
    if store.uri.startswith("sqlite"):
        progress.say("SQLite is not safe across nodes: set MLFLOW_TRACKING_URI to a server if the jobs run on several.")
    with open_dict(config):  # a name of its own, by which this sweep's jobs can be awaited and cancelled
        config.hydra.launcher.name = f"{config.hydra.launcher.name}-{folder.name}"


def _wait_for_slurm(name: str) -> None:
    """The launcher gives up at the first job that Slurm kills, while the others still run."""
    while True:
        queue = subprocess.run(["squeue", "--me", "--noheader", "--name", name], capture_output=True, check=False)
        if queue.returncode == 0 and not queue.stdout:  # a controller that does not answer is not an empty queue
            return
        time.sleep(10)
