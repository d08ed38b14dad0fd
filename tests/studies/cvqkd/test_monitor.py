import copy
import pickle

import helpers
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from secml_suite.errors import UserError
from secml_suite.studies.cvqkd.link import generator
from secml_suite.studies.cvqkd.monitor import Monitor
from secml_suite.studies.cvqkd.trials import Bench

CONFIG = helpers.configured("experiment=cvqkd")[1]


def bench(disclosed=1.0, seed=0, **eve):
    link = CONFIG.link.model_copy(update={"disclosed": disclosed})
    return Bench(link, CONFIG.eve.model_copy(update=eve), generator(seed))


def pulses(bench, kind, count, loss_db=0.0):
    return np.hstack(list(bench.stream(kind, count, loss_db)))


def calibrated(bench, trusted=1_000_000, **options):
    return Monitor(bench.link, *pulses(bench, "normal", trusted), **options)


def test_the_two_point_attack_is_found_within_a_thousand_pulses():
    own = bench()
    monitor = calibrated(own)
    alarms = [own.first_alarm(monitor, "two_point", 8192) for _ in range(200)]
    assert 400 < np.mean([alarm.pulse + 1 for alarm in alarms]) < 1000
    assert np.mean([alarm.kind == "two_point" for alarm in alarms]) > 0.95


@pytest.mark.parametrize(
    ("kind", "eve"), [("two_point", {"p": 0.997}), ("uniform", {"lam": 0.95}), ("two_point", {"p": 0})]
)
def test_weak_attacks_and_a_cut_fibre_are_found(kind, eve):
    own = bench(**eve)
    assert own.first_alarm(calibrated(own), kind, 1_000_000) is not None


@pytest.mark.parametrize("disclosed", [0, 0.1, 1])
@pytest.mark.parametrize("trusted", [12_000, 500_000])
def test_false_alarms_keep_under_the_stated_rate_even_after_a_short_calibration(disclosed, trusted):
    own, alarms = bench(disclosed), 0
    for _ in range(4):
        alarms += len(
            calibrated(own, trusted, false_alarm_rate=5e-4, repeat_after=0).feed(*pulses(own, "normal", 400_000))
        )
    assert alarms <= 5e-4 * 1_600_000
    assert alarms > 0 or trusted < 100_000


def test_an_honest_loss_trips_it_with_key_left_unless_it_is_tolerated():
    own = bench(seed=1)
    stream = pulses(own, "normal", 1_500_000, loss_db=0.46)
    alarm = calibrated(own, repeat_after=1_000_000).feed(*stream)[1]
    assert alarm.kind == "uniform_or_loss"
    assert alarm.transmittance.value == pytest.approx(0.9 * own.link.transmittance, rel=0.01)
    assert alarm.key_rate.value > 0
    tolerant = calibrated(own, tolerance_db=0.5)
    assert tolerant.feed(*stream) == []
    assert tolerant.feed(*pulses(own, "two_point", 5000))


def test_an_alarm_locates_the_attack_and_its_repeat_measures_the_channel():
    own = bench()
    first, second = calibrated(own).feed(*np.hstack([pulses(own, "normal", 50_000), pulses(own, "two_point", 150_000)]))
    assert 49_500 < first.onset < 50_500 < first.pulse + 400 < 53_000
    assert second.pulse == first.pulse + 100_000
    assert second.excess_noise.value == pytest.approx(1.222, abs=0.1)
    assert second.key_rate.high < 0


def test_bobs_data_alone_gives_a_transmittance_but_no_key_rate():
    own = bench(0)
    alarm = Monitor(own.link, None, pulses(own, "normal", 500_000)[1]).feed(None, pulses(own, "uniform", 200_000)[1])[1]
    assert alarm.transmittance.value == pytest.approx(0.9 * own.link.transmittance, rel=0.04)
    assert np.isnan(alarm.key_rate).all()


@pytest.fixture(scope="module")
def eventful():
    own = bench(0.5)
    stream = np.hstack([pulses(own, kind, 12_000) for kind in ("normal", "two_point", "normal", "uniform")])
    return calibrated(own, 100_000, false_alarm_rate=1e-3, repeat_after=700), stream


@settings(max_examples=15)
@given(st.lists(st.integers(0, 48_000), max_size=40), st.integers(1, 70))
def test_alarms_do_not_depend_on_the_chunks(eventful, cuts, small):
    whole, chunked = (copy.deepcopy(eventful[0]) for _ in range(2))
    expected = whole.feed(*eventful[1])
    chunks = np.split(eventful[1], sorted([*cuts, *range(12_000, 14_000, small)]), axis=1)
    assert len(expected) > 10
    assert repr([alarm for chunk in chunks for alarm in chunked.feed(*chunk)]) == repr(expected)


def test_its_state_does_not_grow_and_bad_input_leaves_it_alone(eventful):
    monitor, stream = copy.deepcopy(eventful[0]), eventful[1]
    before = len(pickle.dumps(monitor))
    for _ in range(10):
        monitor.feed(*stream)
    state = pickle.dumps(monitor)
    assert len(state) < before + 1000
    for x, y in [([0, 1], [0, np.nan]), ([np.inf], [0]), ([0], [0, 1]), ([[0]], [[0]]), ([1j], [1j]), ([0], [1e300])]:
        with pytest.raises(UserError):
            monitor.feed(x, y)
    assert pickle.dumps(monitor) == state


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x, y: (x[:500], y[:500]), "calibration needs"),
        (lambda x, y: (x, y / 100), "shot-noise units"),
        (lambda x, y: (np.roll(x, 1), y), "alignment"),
    ],
)
def test_a_useless_trusted_stretch_is_refused(change, message):
    with pytest.raises(UserError, match=message):
        Monitor(CONFIG.link, *change(*pulses(bench(), "normal", 20_000)))
