"""The process that does a sweep's jobs: a job a line on its input, an outcome a line on its output."""

import gc
import os
import signal
import sys
import traceback

from secml_suite import progress
from secml_suite.errors import Interrupted, UserError
from secml_suite.runner import signals
from secml_suite.runner.job import execute
from secml_suite.runner.plan import Job, Outcome
from secml_suite.tracking.secrets import redact
from secml_suite.tracking.store import Store


def _work(job: Job) -> Outcome:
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


def serve() -> None:
    signals.end_with(int(sys.argv[1]))
    progress.enabled = "bars" in sys.argv
    answers = os.dup(1)
    os.dup2(2, 1)  # what a study prints must not mix with the answers
    for line in sys.stdin.buffer:
        outcome = _work(Job.model_validate_json(line))
        sys.stdout.flush()
        os.write(answers, outcome.model_dump_json().encode() + b"\n")
        gc.collect()  # Lightning's cycles hold the job's data
    os._exit(0)  # unloading PyTorch takes a second
