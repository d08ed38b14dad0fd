import helpers
import pytest
import torch

from secml_suite.studies.cvqkd import blocks
from secml_suite.studies.cvqkd.models import AmmCnn

SMOKE = "experiment=cvqkd", "scale=smoke", "monitor.calibrations=1", "monitor.patience=1000"


@pytest.mark.parametrize(
    "text",
    [
        "model.attention=false model.kernel=3 link.disclosed=0 attack=fgsm",
        "defense=adversarial attack=audit link.drift_db=0.5 eve.burst=100",
        "defense=pixeldp attack=pgd link.detection=heterodyne eve.p=0 eve.lam=1",
        "model=ann defense=distillation link.distance_km=300",
        "model=moments link.disclosed=0 attack=audit defense=pixeldp",
    ],
)
def test_every_option_gives_finite_numbers_and_a_model_that_loads(tmp_path, text):
    results = helpers.run_study(tmp_path, *SMOKE, *text.split())
    assert torch.tensor(list(helpers.values(results).values())).isfinite().all()
    config = helpers.configured(*SMOKE, *text.split())[1]
    x = blocks.simulate(config.link, config.eve, config.data, torch.device("cpu")).test.batch(slice(5))[0]
    outputs = []
    for model in (results.model.cpu(), helpers.reloaded(results, tmp_path)):
        torch.manual_seed(0)
        outputs.append(model(x))
    assert outputs[0].isfinite().all()
    torch.testing.assert_close(*outputs)


@pytest.mark.parametrize("model", ["amm_cnn", "moments"])
def test_on_small_blocks_the_models_come_near_the_limit_and_do_not_pass_it(tmp_path, model):
    sizes = (
        "data.train_blocks=3000",
        "data.test_blocks=500",
        "train.epochs=2",
        "link.disclosed=1",
        "link.distance_km=10",
    )
    metrics = helpers.run_study(tmp_path, *SMOKE, f"model={model}", *sizes).summary.metrics
    assert metrics["accuracy/bayes"].value > 0.75
    assert 0 < metrics["accuracy/gap_to_bayes"].high < 0.07


def test_gating_after_the_pooling_is_squeeze_and_excitation():
    model, x = AmmCnn([4, 6, 6], 3, 8, 1, True), torch.randn(5, 4, 6, 6)
    model(x)
    model.eval()
    maps = torch.nn.functional.silu(model.second(torch.nn.functional.silu(model.first(x))))
    shift, scale = model._pooled(model.reference)[0] + model.norm.running_mean, model.norm.running_var.sqrt()
    maps = (maps - shift[:, None, None]) / scale[:, None, None]
    excited = maps * 2 * model.gates(maps.mean((2, 3)))[..., None, None]
    torch.testing.assert_close(model(x), model.head(excited.mean((2, 3))))
