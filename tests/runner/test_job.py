"""One run: its status, and when its result or its weights are reused."""

import shutil
from importlib.machinery import ModuleSpec

import helpers
import pytest
import toy_study
from helpers import statuses, toy

from secml_suite.tracking.store import Store


@pytest.fixture
def steps(tmp_path, monkeypatch):
    """Returns the steps of work done since it was last called."""
    log = tmp_path / "steps"
    monkeypatch.setenv("TOY_LOG", str(log))

    def since():
        done = log.read_text() if log.exists() else ""
        log.unlink(missing_ok=True)
        return {line.split()[1] for line in done.splitlines()}

    return since


ALL = {"epoch", "evaluation", "writing"}


def test_a_result_is_reused_only_for_the_same_config_data_and_code(store, tmp_path, steps, capsys, monkeypatch):
    (data := tmp_path / "data.bin").write_bytes(b"one")
    toy(store, f"path={data}")
    assert steps() == ALL
    toy(store, f"path={data}")
    assert steps() == set()
    assert "Reusing a finished run" in capsys.readouterr().err
    toy(store, f"path={data}", "attack.budget=2")
    assert steps() == ALL - {"epoch"}
    assert "Reusing the trained weights" in capsys.readouterr().err
    for change in ("force=true", "seed=1", "epochs=2"):
        toy(store, f"path={data}", change)
        assert steps() == ALL
    data.write_bytes(b"two")
    toy(store, f"path={data}")
    assert steps() == ALL

    edited = shutil.copytree(helpers.SUPPORT, tmp_path / "code") / "toy_study.py"
    edited.write_text(edited.read_text() + "# edited")
    monkeypatch.setattr(toy_study, "__file__", str(edited))
    monkeypatch.setattr(toy_study, "__spec__", ModuleSpec("toy_study", None))  # as after a reload
    toy(store, f"path={data}")
    assert steps() == ALL


def test_a_result_whose_files_are_gone_is_not_reused(store, steps):
    toy(store)
    steps()
    Store(store).file(Store(store).find("latest").id, "model.safetensors").unlink()
    toy(store)
    assert "writing" in steps()


def test_a_crash_after_training_is_failed_and_holds_its_traceback(store):
    with pytest.raises(RuntimeError):
        toy(store, "fault=raise")
    assert statuses(store) == ["FAILED"]
    (run,) = Store(store).runs()
    assert 'raise RuntimeError("the toy broke")' in Store(store).file(run.id, "traceback.txt").read_text()
