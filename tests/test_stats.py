import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats as reference

from secml_suite import stats


@given(st.integers(1, 300), st.floats(0, 1))
def test_proportion_has_wilsons_interval(n, share):
    k = round(share * n)
    expected = reference.binomtest(k, n).proportion_ci(method="wilson")
    assert stats.mean(np.arange(n) < k) == pytest.approx((k / n, expected.low, expected.high), abs=1e-9)


def test_other_means_have_students_interval():
    x = np.random.default_rng(0).normal(size=12)
    assert stats.mean(x)[1:] == pytest.approx(reference.ttest_1samp(x, 0).confidence_interval())


def test_grouped_interval_covers_where_the_plain_one_fails():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(40), 10)
    samples = [rng.random(400) < rng.beta(1.4, 0.6, 40)[groups] for _ in range(600)]

    def coverage(groups):
        return np.mean([low <= 0.7 <= high for _, low, high in (stats.mean(x, groups) for x in samples)])

    assert 0.93 < coverage(groups) < 0.98
    assert coverage(None) < 0.75


def test_differences_between_strata_do_not_count_as_correlation():
    strata, groups = np.repeat([0, 1], 400), np.repeat(np.arange(100), 8)
    x = np.random.default_rng(0).random(800) < np.where(strata, 0.95, 0.05)
    plain, layered, grouped = (np.diff(stats.mean(x, *more)[1:])[0] for more in [(), (groups, strata), (groups,)])
    assert plain <= layered < 1.25 * plain < 0.6 * grouped


def test_pooled_interval_covers_seed_and_test_set_noise():
    rng, hits = np.random.default_rng(0), []
    for _ in range(500):
        difficulty = rng.random(300)
        seeds = [stats.mean(difficulty < rng.normal(0.7, 0.04)) for _ in range(3)]
        _, low, high = stats.pool(seeds, fraction=True)
        hits.append(low <= 0.7 <= high)
    assert np.mean(hits) >= 0.94


def test_pooling_identical_seeds_does_not_shrink_the_test_sets_error():
    one = stats.mean(np.arange(100) < 70)
    assert stats.pool([one] * 5, fraction=True) == one


def test_paired_difference_is_the_paired_t_interval():
    a, b = np.random.default_rng(0).normal(size=(2, 30))
    assert stats.paired(a - b, fraction=False)[1:] == pytest.approx(reference.ttest_rel(a, b).confidence_interval())


def test_full_agreement_is_not_certainty():
    _, low, high = stats.paired(np.zeros(100), fraction=True)
    assert low == -high < -0.015


@given(st.integers(1, 500), st.floats(0, 1))
def test_clopper_pearson(n, share):
    k = round(share * n)
    expected = reference.binomtest(k, n).proportion_ci(0.98)
    assert stats.clopper_pearson(k, n, 0.01) == pytest.approx((expected.low, expected.high), abs=1e-8)


def test_an_unpaired_difference_is_newcombes():
    first, second = stats.mean(np.arange(70) < 56), stats.mean(np.arange(80) < 48)
    assert stats.unpaired(first, second) == pytest.approx((0.2, 0.0524, 0.3339), abs=1e-4)


def test_the_medians_interval_is_the_sign_tests():
    assert stats.median(np.arange(1, 11)) == (5.5, 2, 9)
