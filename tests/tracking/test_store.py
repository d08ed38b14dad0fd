import os
import shutil
import subprocess
import sys

import helpers
import pytest
import requests
import torch
from helpers import finish, start, statuses, toy, toy_command

import secml_suite
from secml_suite.errors import UserError
from secml_suite.report import comparison
from secml_suite.tracking.secrets import redact
from secml_suite.tracking.store import Store

CLI = [sys.executable, "-c", "from secml_suite.cli import main; main()"]


def in_mount_namespace(script, *arguments):
    """A real full or read-only file system, which unlike permissions also binds root."""
    unshare = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    return finish(start([*unshare, "sh", "-ec", script, *map(str, arguments)]))


def test_a_full_disk(tmp_path):
    status, output = in_mount_namespace('mount -t tmpfs -o size=1m none "$0"; "$@"', tmp_path, *toy_command(tmp_path))
    assert (status, output) == (2, f"error: cannot use the store {tmp_path}: no space left on its disk\n")


def test_a_disk_that_fills_during_the_run(store, monkeypatch):
    write_bytes = type(store).write_bytes
    for suffix in (".partial", ".safetensors"):

        def filling(path, data, suffix=suffix):
            return write_bytes(type(path)("/dev/full") if path.suffix == suffix else path, data)

        with monkeypatch.context() as patch, pytest.raises(UserError, match="No space left on device"):
            patch.setattr(type(store), "write_bytes", filling)
            toy(store)
    assert toy(store) == 0
    assert statuses(store) == ["FAILED", "FAILED", "FINISHED"]


def test_a_read_only_store_refuses_runs_but_still_reports(store, tmp_path):
    toy(store)
    copy = shutil.copytree(store, tmp_path / "copy")
    script = 'mount --bind -o ro "$0" "$0"; "$@"'
    status, output = in_mount_namespace(script, copy, *toy_command(copy))
    assert (status, output) == (2, f"error: cannot use the store {copy}: Read-only file system\n")
    status, output = in_mount_namespace(script, copy, *CLI, "report", "--store", copy, "--out", tmp_path / "out")
    assert status == 0, output
    assert (tmp_path / "out/tables/toy_quick_results.csv").exists()


def test_an_unreachable_server_is_named_without_its_password(tmp_path, monkeypatch):
    address = f"127.0.0.1:{helpers.free_port()}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ada:hunter2@{address}")
    with pytest.raises(UserError, match=f"cannot reach the MLflow server at http://{address} "):
        toy(tmp_path)


def test_a_damaged_database(tmp_path):
    (tmp_path / "mlflow.db").write_bytes(b"not a database" * 100)
    with pytest.raises(UserError, match="file is not a database"):
        toy(tmp_path)
    assert (tmp_path / "mlflow.db").read_bytes() == b"not a database" * 100


def test_reading_makes_no_store(tmp_path):
    with pytest.raises(UserError, match="there is no store"):
        secml_suite.load_model("latest", tmp_path / "typo")
    assert not list(tmp_path.iterdir())


def test_a_deleted_experiment_does_not_block_new_runs(store):
    toy(store)
    client = Store(store).client
    client.delete_experiment(client.get_experiment_by_name("toy").experiment_id)
    assert toy(store) == 0
    assert statuses(store) == ["FINISHED"]
    assert client.get_experiment_by_name("toy").lifecycle_stage == "deleted"


@pytest.mark.parametrize("relocate", [shutil.move, shutil.copytree])
def test_a_moved_or_copied_store_stands_alone(store, tmp_path, relocate):
    toy(store)
    x, before = torch.randn(5, 4), secml_suite.load_model("latest", store)
    relocate(store, new := tmp_path / "mes résultats #2 100%41?")
    left_behind = set(store.rglob("*"))
    model = secml_suite.load_model("latest", new)
    assert model(x).equal(before(x))
    assert model.classes == ["blob", "other"]
    toy(new, "seed=1")
    opened = Store(new)
    assert "<td>defaults</td><td>2</td>" in comparison.write(opened).read_text()
    assert all("model.json" in {file.path for file in opened.client.list_artifacts(run.id)} for run in opened.runs())
    assert set(store.rglob("*")) == left_behind


def test_a_later_format_is_refused_by_name(store):
    toy(store)
    opened = Store(store)
    opened.tag(opened.find("latest").id, {"format": "99"})
    with pytest.raises(UserError, match="later secml-suite"):
        opened.summary(opened.find("latest"))


def test_a_server_holds_everything_and_no_password(server, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ada:hunter%402@{server}")
    toy(tmp_path / "node")
    status, output = finish(start(toy_command(tmp_path / "node", "fault=leak")))
    assert status == 1
    assert f"http://ada:***@{server}" in output
    assert os.environ["MLFLOW_TRACKING_PASSWORD"] == "hunter@2"
    page = comparison.write(Store(tmp_path / "laptop")).read_text()
    assert "Runs: 1 failed, 1 finished" in page
    assert secml_suite.load_model("latest", tmp_path / "laptop").classes == ["blob", "other"]
    assert "hunter" not in output
    assert not any(b"hunter" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


@pytest.mark.parametrize("uri", ["postgresql://ada@lab:p@ss/w:rd@db/x", "mssql://db/x?a=1&password=p@ss/w:rd"])
def test_awkward_passwords_are_redacted(uri, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    assert redact(f"cannot open {uri}") == f"cannot open {uri.replace('p@ss/w:rd', '***')}"


def test_the_ui_serves_a_runs_files_on_loopback(store):
    toy(store)
    port = helpers.free_port()
    process = start([*CLI, "ui", "--store", str(store), "--port", str(port)])
    try:
        helpers.wait_for(lambda: helpers.answers(port), process)
        query = {"path": "report.html", "run_uuid": Store(store).find("latest").id}
        assert "<h1>toy</h1>" in requests.get(f"http://127.0.0.1:{port}/get-artifact", query, timeout=60).text
    finally:
        os.killpg(process.pid, 9)
        process.communicate()
