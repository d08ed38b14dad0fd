import helpers
import pandas as pd
import pytest
import torch
from torch import nn

from secml_suite.data import Split
from secml_suite.studies.modulation import dataset, transmitter

SMALL = ["data.exclude=[8PSK,AM-DSB,AM-SSB,CPFSK,GFSK,PAM4,QAM16,QAM64,WBFM]", "attack.examples=4"]


def run_study(folder, *texts, seed=0):
    texts = "experiment=modulation", "scale=smoke", *SMALL, *texts
    return helpers.run_study(folder, *texts, seed=seed), helpers.configured(*texts)[1]


@pytest.mark.parametrize("representation", ["iq", "constellation"])
@pytest.mark.parametrize("defense", ["none", "distillation", "pixeldp", "adversarial"])
@pytest.mark.parametrize("model", ["vtcnn2", "compact"])
def test_every_model_defence_and_representation_trains_is_audited_and_loads(tmp_path, model, defense, representation):
    choices = [f"model={model}", f"defense={defense}", f"representation={representation}"]
    results, config = run_study(tmp_path, *choices, *["representation.pixels=6"] * (representation != "iq"))
    metrics = results.summary.metrics
    attacked = {"accuracy/fgsm_step2", "accuracy/fgsm_step3", "accuracy/pgd_paper"}
    assert {"accuracy/all_snr", "accuracy/clean", "accuracy/robust", *attacked} <= set(metrics)
    assert defense == "pixeldp" or all(metrics[name].value <= metrics["accuracy/clean"].value for name in attacked)
    assert ("accuracy/certified" in metrics) == (defense == "pixeldp")
    assert {"accuracy_vs_snr", "accuracy_vs_budget", "confusion", "frame"} <= set(results.summary.figures)

    loaded = helpers.reloaded(results, tmp_path)
    x = dataset.load(config.data, torch.device("cpu")).test.batch(slice(4))[0]
    outputs = []
    for each, gain in ((results.model.cpu(), 1), (loaded, 2.0**-12)):
        torch.manual_seed(0)
        outputs.append(each(gain * x))
    torch.testing.assert_close(*outputs)
    assert loaded.classes == ["BPSK", "QPSK"]


@pytest.mark.parametrize(
    ("texts", "metric", "absent"),
    [
        (["attack=none"], "accuracy/clean", "accuracy/fgsm_step3"),
        (["attack=fgsm", "attack.norm=linf"], "accuracy/fgsm_step3", "accuracy/robust"),
        (["attack.norm=linf", "attack.psr_db=[-30,-20]", "attack.attacks=[pgd,MIFGSM]"], "accuracy/robust", "none"),
        (["attack=universal", "representation=constellation"], "accuracy/universal_fading", "accuracy/robust"),
        (
            ["defense=pixeldp", "defense.noise=laplace", "defense.layer=first", "defense.consistency=1"],
            "accuracy/certified",
            "none",
        ),
    ],
)
def test_the_other_attacks_and_options(tmp_path, texts, metric, absent):
    metrics = run_study(tmp_path, "model=compact", *texts)[0].summary.metrics
    assert metric in metrics
    assert absent not in metrics


def test_a_seed_repeats_its_numbers(tmp_path):
    first, second, other = (run_study(tmp_path / str(n), seed=seed)[0] for n, seed in enumerate([0, 0, 1]))
    assert first.summary == second.summary
    assert first.model.body.dense1.weight.equal(second.model.body.dense1.weight)
    assert not first.model.body.dense1.weight.equal(other.model.body.dense1.weight)


class ToneDetector(nn.Module):
    def forward(self, x):
        energy = torch.fft.fft(torch.complex(x[:, 0], x[:, 1]))[:, 3].abs()
        return torch.stack([torch.full_like(energy, 22.0), energy], dim=1)


def test_the_universal_waveform_finds_the_weak_spot_that_noise_misses():
    model, x, y = ToneDetector(), torch.randn(300, 2, 32), torch.zeros(300, dtype=torch.int64)
    train = Split.of(torch.randn(300, 2, 32), pd.DataFrame({"label": y.numpy()}), torch.device("cpu"))
    attacks = transmitter.attacks(model, train, 0.8, 60)
    accuracy = {name: (model(attack(model, x, y)).argmax(1) == y).float().mean() for name, attack in attacks.items()}
    assert max(accuracy["universal"], accuracy["universal_fading"]) < 0.1 < 0.9 < accuracy["jamming"]
