"""Sweeps as users run them, with real processes and real signals."""

import os
import shutil
import signal
import sys
from collections import Counter

import helpers
import psutil
import pytest
from helpers import finish, numbers, start, statuses, toy, toy_command, wait_for

import secml_suite
from secml_suite.tracking.store import Store

JOBLIB = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]


@pytest.mark.parametrize(
    ("number", "to_group", "launcher"),
    [(signal.SIGINT, True, JOBLIB), (signal.SIGTERM, False, []), (signal.SIGKILL, True, [])],
)
def test_the_same_command_completes_a_sweep_stopped_at_every_stage(store, tmp_path, number, to_group, launcher):
    for seed in (0, 1):
        toy(store, f"seed={seed}")
    stopped, log = tmp_path / "stopped", tmp_path / "steps"
    log.touch()
    command = toy_command(stopped, "-m", "seed=0,1", *launcher)

    for stage in ("creation", "1 epoch 2", "1 evaluation", "1 writing"):
        process = start(command, TOY_LOG=log, TOY_HOLD=stage)
        if stage == "creation":
            wait_for(lambda: list(stopped.glob(".new-database-*/mlflow.db")), process)
        else:
            wait_for(lambda: stage in log.read_text() and "FINISHED" in statuses(stopped), process)  # noqa: B023
        workers = psutil.Process(process.pid).children(recursive=True)
        (os.killpg if to_group else os.kill)(process.pid, number)
        status, output = finish(process)
        assert status == (-number if number == signal.SIGKILL else 128 + number)
        assert "Traceback" not in output
        assert all(each.status() == psutil.STATUS_ZOMBIE for each in psutil.wait_procs(workers, timeout=1)[1])
        if stage != "creation":
            assert statuses(stopped).count("FINISHED") == 1
            assert ("RUNNING" in statuses(stopped)) == (number == signal.SIGKILL)

    status, output = finish(start(command, TOY_LOG=log))
    assert status == 0, output
    assert "Reusing 1 of 2 runs" in output
    assert Counter(statuses(stopped)) == {"FINISHED": 2, "KILLED": 3}
    assert numbers(stopped) == numbers(store)
    repeated = {step: count for step, count in Counter(log.read_text().splitlines()).items() if count > 1}
    assert repeated == {"1 epoch 2": 2, "1 evaluation": 3, "1 writing": 2}  # only what each stop cut short


def test_workers_end_when_only_the_sweeps_own_process_is_killed(store, tmp_path):
    (log := tmp_path / "steps").touch()
    process = start(toy_command(store, "-m", "attack.budget=1,2", *JOBLIB), TOY_LOG=log, TOY_HOLD="0 evaluation")
    wait_for(lambda: log.read_text().count("evaluation") == 2, process)
    process.kill()
    finish(process)  # returns once every descendant has closed the pipe
    assert statuses(store) == ["KILLED", "KILLED"]
    assert log.read_text().count("epoch 1") == 1  # the two jobs shared one training


def test_a_single_run_is_killed_by_sigterm_in_training(store, tmp_path):
    (log := tmp_path / "steps").touch()
    process = start(toy_command(store), TOY_LOG=log, TOY_HOLD="0 epoch 2")
    wait_for(lambda: "epoch 2" in log.read_text(), process)
    Store(store).close_dead_runs()
    assert statuses(store) == ["RUNNING"]
    process.terminate()
    assert finish(process)[0] == 143
    assert statuses(store) == ["KILLED"]


def test_failing_and_dying_jobs_do_not_stop_the_others(store):
    status, output = finish(start(toy_command(store, "-m", "fault=die,raise,none", *JOBLIB)))
    assert status == 1
    assert output.splitlines()[-3:] == [
        "2 of 3 jobs failed; the same command tries them again:",
        "  toy fault=die: its process ended without a result (Killed, often for lack of memory)",
        "  toy fault=raise: RuntimeError: the toy broke",
    ]
    opened = Store(store)
    runs = {run.name: run for run in opened.runs()}
    assert [runs[name].status for name in ("toy", "toy fault=die", "toy fault=raise")] == [
        "FINISHED",
        "FAILED",
        "FAILED",
    ]
    assert "Traceback" in opened.file(runs["toy fault=raise"].id, "traceback.txt").read_text()


EIGHT_AT_ONCE = """
import multiprocessing, sys, helpers, secml_suite.runner.job
context = multiprocessing.get_context("fork")
barrier = context.Barrier(8)
def work(seed):
    barrier.wait()
    helpers.toy(sys.argv[1], f"seed={seed}")
workers = [context.Process(target=work, args=[seed]) for seed in range(8)]
[worker.start() for worker in workers]
[worker.join() for worker in workers]
sys.exit(any(worker.exitcode for worker in workers))
"""


def test_eight_workers_on_an_empty_store(tmp_path):
    status, output = finish(start([sys.executable, "-c", EIGHT_AT_ONCE, str(tmp_path)], CUDA_VISIBLE_DEVICES=""))
    assert status == 0, output
    assert statuses(tmp_path) == ["FINISHED"] * 8
    store = Store(tmp_path)
    assert {run.params["seed"] for run in store.runs()} == set("01234567")
    assert all(store.finished(run.tags["key"]) and secml_suite.load_model(run.id, tmp_path) for run in store.runs())
    assert all(len(curve) == 3 for *_, curve in numbers(tmp_path))


@pytest.mark.slurm
def test_a_sweep_through_slurm_to_a_server(server, tmp_path, monkeypatch):
    assert shutil.which("sbatch"), "this test needs Slurm"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ada:hunter2@{server}")
    command = toy_command(tmp_path / "login", "-m", "seed=0,1", "fault=none,raise", "hydra/launcher=submitit_slurm")
    status, output = finish(start(command))
    assert status == 1
    assert "2 of 4 jobs failed" in output
    assert not any(b"hunter2" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert not (tmp_path / "login/mlflow.db").exists()

    report = [
        sys.executable,
        "-c",
        "from secml_suite.cli import main; main()",
        "report",
        "--store",
        str(tmp_path / "laptop"),
    ]
    status, output = finish(start(report))
    assert status == 0, output
    assert "\ndefaults,2," in (tmp_path / "laptop/report/tables/toy_quick_results.csv").read_text()


@pytest.mark.slurm
def test_ctrl_c_cancels_the_slurm_jobs(server, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://{server}")
    (log := tmp_path / "steps").touch()
    command = toy_command(tmp_path / "login", "-m", "hydra/launcher=submitit_slurm")
    process = start(command, TOY_LOG=log, TOY_HOLD="0 epoch 2")
    wait_for(lambda: "epoch 2" in log.read_text(), process)
    process.send_signal(signal.SIGINT)
    assert finish(process)[0] == 130
    assert helpers.statuses(tmp_path / "login") == ["KILLED"]
