import pytest
import torch
from toy_study import Net, blobs, recipe

from secml_suite import hardware
from secml_suite.errors import UserError
from secml_suite.network import Network
from secml_suite.training import fitting
from secml_suite.training.classifier import Classifier
from secml_suite.training.recipe import Objective
from secml_suite.training.run import Run

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]


class Stop(BaseException):
    pass


class Stopping(Classifier):
    stop_at = None

    def training_step(self, first):
        if (self.current_epoch, first) == (self.stop_at, 8):
            raise Stop
        self.epochs.add(self.current_epoch)
        super().training_step(first)


def fit(folder, device="cpu", *, seed=0, stop_at=None, retrain=False, **changes):
    hardware.seed_everything(seed)
    model = Network(torch.nn.Sequential(*Net()), [4])
    module = Stopping(model, blobs(1.0, device), recipe(5, **changes), Objective())
    module.stop_at, module.epochs = stop_at, set()
    run = Run(seed, folder, folder, torch.device(device), retrain)
    run.fit(module, 5)
    history = [(row["epoch"], row["loss"], row["validation_accuracy"]) for row in run.histories["train"]]
    weights = [value.tolist() for value in model.state_dict().values()]
    return (history, weights, torch.rand(1).item()), module


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_continued_and_reused_fits_equal_an_unbroken_one(tmp_path, monkeypatch, device, optimizer):
    monkeypatch.setattr(fitting, "_SAVING_SHARE", 1e9)
    unbroken, _ = fit(tmp_path / "a", device, optimizer=optimizer)
    with pytest.raises(Stop):
        fit(tmp_path / "b", device, optimizer=optimizer, stop_at=3)
    for retrain, epochs in [(False, {3, 4}), (False, set()), (True, {0, 1, 2, 3, 4})]:
        result, module = fit(tmp_path / "b", device, optimizer=optimizer, retrain=retrain)
        assert result == unbroken
        assert module.epochs == epochs


def test_a_stop_after_the_last_epoch_still_ends_on_the_best_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "_SAVING_SHARE", 1e9)
    unbroken, _ = fit(tmp_path / "a")

    def stop(module):
        raise Stop

    with monkeypatch.context() as patch, pytest.raises(Stop):
        patch.setattr(Stopping, "on_train_end", stop)
        fit(tmp_path / "b")
    assert fit(tmp_path / "b")[0] == unbroken


@pytest.mark.parametrize("device", DEVICES)
def test_learns_and_keeps_the_best_epoch(tmp_path, device):
    (history, *_), module = fit(tmp_path, device, precision="float32")
    x, y = module.data.validation.batch()
    accuracy = (module.model(x).argmax(1) == y).float().mean().item()
    assert accuracy == pytest.approx(max(row[2] for row in history))
    assert accuracy == pytest.approx(0.841, abs=0.06)  # Φ(1), the best possible


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_a_cuda_graph_trains_as_plain_steps_do(tmp_path, monkeypatch):
    graphed = fit(tmp_path / "a", "cuda")[0]
    monkeypatch.setattr(hardware, "is_built_in", lambda model: False)
    assert fit(tmp_path / "b", "cuda")[0] == graphed


def test_seeds_differ(tmp_path):
    assert fit(tmp_path / "a", seed=0)[0][1] != fit(tmp_path / "b", seed=1)[0][1]


def test_divergence_is_an_error_not_a_result(tmp_path):
    with pytest.raises(UserError, match="diverged"):
        fit(tmp_path, optimizer="sgd", learning_rate=1e30)
