"""The task that a Hydra launcher is given. It hands each job to a process of its own, and watches it.

So a job that is killed for memory, or crashes in native code, is one failure and not the end of the sweep.
"""

import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from joblib import cpu_count
from omegaconf import DictConfig

from secml_suite import progress
from secml_suite.runner import signals
from secml_suite.runner.plan import Job, Outcome

# Ctrl-C reaches every process of the terminal, and only the sweep's own should answer it.
_WORKER = """import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)
from secml_suite.runner import garbage; garbage.collect_rarely()
from secml_suite.runner import worker; worker.serve()"""
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


@cache
def _worker(threads: int, bars: bool) -> "subprocess.Popen[bytes]":
    """Kept for the next job, so that PyTorch is imported once."""
    environment = os.environ | dict.fromkeys(_THREAD_VARIABLES, str(threads))
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    command = [sys.executable, "-P", "-c", _WORKER, str(os.getpid()), *["bars"] * bars]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, bufsize=0)


@cache
def _follow(sweep_pid: int) -> None:
    if sweep_pid != os.getpid():
        signals.end_with(sweep_pid)
        signal.signal(signal.SIGINT, signal.SIG_IGN)


@dataclass(frozen=True)
class Supervisor:
    """Job n lies planned in `folder`, and its outcome goes there too."""

    folder: Path
    total: int
    threads: int | None
    """None on a cluster, where a job has the cores of its allocation."""
    sweep_pid: int | None
    bars: bool

    def __call__(self, config: DictConfig) -> None:
        number = HydraConfig.get().job.num
        planned = (self.folder / f"{number}.job.json").read_bytes()
        if self.sweep_pid is not None:
            _follow(self.sweep_pid)
        outcome = self._attempt(planned)
        (self.folder / f"{number}.outcome.json").write_text(outcome.model_dump_json(), encoding="utf-8")
        progress.say(f"[{number + 1}/{self.total}] {outcome.status}: {Job.model_validate_json(planned).name}")

    def _attempt(self, planned: bytes) -> Outcome:
        worker = _worker(self.threads or int(os.environ.get("SLURM_CPUS_PER_TASK", cpu_count())), self.bars)
        assert worker.stdin is not None
        assert worker.stdout is not None
        outcome = None
        try:
            worker.stdin.write(planned + b"\n")
            if answer := worker.stdout.readline():
                outcome = Outcome.model_validate_json(answer)
        except BrokenPipeError:
            pass
        finally:
            if outcome is None or outcome.status == "failed":  # a CUDA fault would fail every later job too
                _worker.cache_clear()
                worker.terminate()
                worker.communicate()
        if outcome:
            return outcome
        cause = signal.strsignal(-worker.returncode) if worker.returncode < 0 else f"exit status {worker.returncode}"
        hint = ", often for lack of memory" if cause and cause.startswith("Killed") else ""
        return Outcome(status="died", detail=f"its process ended without a result ({cause}{hint})")
