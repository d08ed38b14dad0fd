"""A sweep's job, in a process of its own.

A launcher's worker only supervises: when the job's process is killed, for memory or by a crash in native code,
that is one failure and not the end of the sweep. The process is kept for the next job, to import PyTorch once.
"""

import os
import signal
import traceback
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from hydra.core.hydra_config import HydraConfig
from joblib import cpu_count
from joblib.externals import loky
from omegaconf import DictConfig

from secml_suite import progress
from secml_suite.errors import Interrupted, UserError
from secml_suite.runner import signals
from secml_suite.runner.plan import Job
from secml_suite.settings import Settings

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


class Outcome(Settings):
    status: Literal["finished", "reused", "failed", "died"]
    detail: str
    """The run's id, or the cause of the failure."""


def _start(supervisor: int, bars: bool) -> None:
    signals.end_with(supervisor)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the sweep's own process handles Ctrl-C
    progress.enabled = bars


def _work(job: Job) -> Outcome:
    # Imported here, so that a supervisor stays small.
    from secml_suite.runner.job import execute
    from secml_suite.tracking.secrets import redact
    from secml_suite.tracking.store import Store

    signals.install(signal.SIGTERM)
    try:
        run_id, reused = execute(job, Store(job.common.store, create=True))
        return Outcome(status="reused" if reused else "finished", detail=run_id)
    except Interrupted as stop:
        os._exit(128 + stop.signal_number)
    except (Exception, SystemExit) as error:
        cause = str(error) if isinstance(error, UserError) else traceback.format_exception_only(error)[0]
        return Outcome(status="failed", detail=redact(cause.strip().partition("\n")[0]))
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


@cache
def _follow(sweep_pid: int) -> None:
    if sweep_pid != os.getpid():
        signals.end_with(sweep_pid)
        signal.signal(signal.SIGINT, signal.SIG_IGN)


@dataclass(frozen=True)
class Supervisor:
    """The task that a Hydra launcher is given. Job n lies planned in `folder`, and its outcome goes there too."""

    folder: Path
    total: int
    threads: int | None
    """None on a cluster, where a job has the cores of its allocation."""
    sweep_pid: int | None
    bars: bool

    def __call__(self, config: DictConfig) -> None:
        number = HydraConfig.get().job.num
        job = Job.model_validate_json((self.folder / f"{number}.job.json").read_bytes())
        if self.sweep_pid is not None:
            _follow(self.sweep_pid)
        threads = self.threads or int(os.environ.get("SLURM_CPUS_PER_TASK", cpu_count()))
        environment = dict.fromkeys(_THREAD_VARIABLES, str(threads))
        pool = loky.get_reusable_executor(1, initializer=_start, initargs=(os.getpid(), self.bars), env=environment)
        try:
            outcome = pool.submit(_work, job).result()
        except loky.BrokenProcessPool:
            outcome = Outcome(status="died", detail="its process was killed or crashed, often for lack of memory")
        except BaseException:
            pool.shutdown(kill_workers=True)
            raise
        (self.folder / f"{number}.outcome.json").write_text(outcome.model_dump_json(), encoding="utf-8")
        progress.say(f"[{number + 1}/{self.total}] {outcome.status}: {job.name}")
