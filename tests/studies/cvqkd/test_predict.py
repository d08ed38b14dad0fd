import helpers
import numpy as np
import pandas as pd
import pytest
import torch

import secml_suite
from secml_suite.errors import UserError
from secml_suite.studies.cvqkd.link import generator
from secml_suite.studies.cvqkd.trials import Bench

CONFIG = helpers.configured("experiment=cvqkd", "link.disclosed=0.5")[1]
BENCH = Bench(CONFIG.link, CONFIG.eve, generator(5))
X, Y = np.hstack([*BENCH.stream("normal", 30_000), *BENCH.stream("two_point", 6_000)]).astype(float).round(4)
SNU = {"shot_noise": 1, "alice_shot_noise": 1}


@pytest.fixture(scope="module")
def run(_empty_store):
    store = helpers.copy_of(_empty_store)
    secml_suite.run("experiment=cvqkd", "scale=smoke", "link.disclosed=0.5", "monitor.calibrations=1", f"store={store}")
    return store


def test_blocks_and_alarms_are_the_same_in_every_format_and_unit(run, tmp_path):
    np.savez(tmp_path / "a.npz", Alice=X, Bob=Y)
    expected = secml_suite.predict("latest", tmp_path / "a.npz", run, **SNU)
    blocks, (alarm,) = (
        expected[expected["detector"] == "block"],
        expected[expected["detector"] == "monitor"].itertuples(),
    )
    assert 29_000 < alarm.onset < alarm.position < 34_000
    assert alarm.position > 30_000
    assert alarm.confidence > 0.999
    first = torch.tensor(np.stack([Y, np.nan_to_num(X), X == X, np.ones_like(Y)])[:, :256]).float().view(1, 4, 16, 16)
    assert blocks["confidence"].iloc[0] == pytest.approx(
        secml_suite.load_model("latest", run)(first).softmax(1).max().item()
    )
    assert blocks["position"].tolist() == list(range(0, 36_000 - 255, 256))

    np.save(tmp_path / "b.npy", np.stack([X, Y]))
    np.save(tmp_path / "c.npy", np.column_stack([X, Y]))
    np.save(tmp_path / "d.npy", np.rec.fromarrays([Y, X], names="bob,X"))
    np.savez(tmp_path / "e.npz", x=np.nan_to_num(X, nan=7), y=Y, disclosed=X == X)
    table = pd.DataFrame({"Alice": X, "BOB": Y})
    table.to_csv(tmp_path / "f.csv")
    (tmp_path / "g é.csv").write_text("\ufeffRun 12\n\n" + table.to_csv(sep=";", decimal=",", index=False))
    for path in tmp_path.iterdir():
        pd.testing.assert_frame_equal(secml_suite.predict("latest", path, run, **SNU), expected, obj=path.name)
    np.savez(tmp_path / "volts.npz", x=X * 4, y=Y / 64)
    in_volts = secml_suite.predict("latest", tmp_path / "volts.npz", run, shot_noise=2**-12, alice_shot_noise=16)
    pd.testing.assert_frame_equal(in_volts, expected)
    trusting = secml_suite.predict("latest", tmp_path / "a.npz", run, trusted_pulses=25_000, **SNU)
    assert trusting[trusting["detector"] == "monitor"]["position"].between(30_000, 35_000).tolist() == [True]


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ({"x": X, "y": Y}, {}, "state the units"),
        ({"x": X, "y": Y}, {"shot_noise": 1}, "alice_shot_noise"),
        ({"x": X, "y": Y}, {"gain": 1}, "unknown option gain"),
        ({"x": X, "y": Y / 10}, SNU, "below the vacuum"),
        ({"x": X, "y": Y * 1.2}, SNU, "train with that link.distance_km"),
        ({"x": X, "y": Y * 0.8}, SNU | {"trusted_pulses": 20_000}, "train with that link.distance_km"),
        ({"x": X / 2, "y": Y}, SNU, "link.modulation_variance"),
        ({"x": X, "y": Y + 0.5}, SNU, "subtract its offset"),
        ({"y": Y}, SNU, "discloses 0 of x"),
        ({"x": Y, "y": X}, SNU, "y is missing, NaN"),
        ({"x": X[1:], "y": Y}, SNU, "one value a pulse"),
        ({"x": X, "y": Y * 1j}, SNU, "one quadrature"),
        ({"x": X[:9], "y": Y[:9]}, SNU, "needs a block"),
        ({"a": X, "b": Y}, SNU, "named y or bob"),
    ],
)
def test_a_file_that_does_not_fit_says_how(run, tmp_path, arrays, options, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(UserError, match=message):
        secml_suite.predict("latest", tmp_path / "a.npz", run, **options)
