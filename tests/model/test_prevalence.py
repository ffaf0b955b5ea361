from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special, stats

from postprior_model.calibration import default_calibration
from postprior_model.calibration.curve import Curve
from postprior_model.histogram import Histogram
from postprior_model.prevalence import estimate_prevalence
from postprior_model.prevalence.likelihood import most_likely_share
from postprior_model.prevalence.proportion import wilson
from postprior_model.settings import Settings
from tests.support.evidence import calibrated, draw, traffic

CALIBRATION = calibrated(np.random.default_rng(1))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def codes(estimate):
    return [caution.code for caution in estimate.warnings]


@pytest.mark.parametrize("spam", [30, 500, 900])
def test_the_estimate_is_the_fixed_point_of_em(rng, spam):
    evidence, _ = draw(rng, spam, 1000 - spam)
    share = 0.5
    for _ in range(500):
        share = special.expit(CALIBRATION.curve.over(evidence) + special.logit(share)).mean()

    found = estimate_prevalence(Histogram.of(evidence), CALIBRATION)

    assert found.estimate == pytest.approx(share, abs=1e-4)


def test_the_maximum_and_its_interval_equal_scipys(rng):
    log_ratios = 2 * draw(rng, 300, 700, mean=1, spread=1)[0]

    def loss(share):
        return -np.log(share * np.exp(log_ratios) + 1 - share).sum()

    best = optimize.minimize_scalar(loss, bounds=(0, 1), options={"xatol": 1e-10})
    cut = best.fun + stats.chi2.ppf(0.95, 1) / 2
    ends = [optimize.brentq(lambda share: loss(share) - cut, end, best.x) for end in (0, 1)]

    assert most_likely_share(log_ratios, np.ones(1000)) == pytest.approx((best.x, *ends), abs=1e-6)


@pytest.mark.parametrize(("hits", "size"), [(0, 20), (3, 100), (500, 1000), (7, 7)])
def test_wilsons_interval_equals_scipys(hits, size):
    expected = stats.binomtest(hits, size).proportion_ci(method="wilson")

    assert wilson(hits / size, size)[1:] == pytest.approx(tuple(expected), abs=1e-7)


def test_the_adjusted_count_takes_out_the_known_errors():
    # Sensitivity 0.99 and specificity 0.95 at 1% spam: 594 in 10,000 are positive, 100 are spam.
    def messages(positive, negative):
        return Histogram.of([20.0] * positive + [-20.0] * negative)

    calibration = replace(CALIBRATION, spam=messages(99, 1), ham=messages(5, 95))

    found = estimate_prevalence(messages(594, 9406), calibration)

    assert found.adjusted_count == pytest.approx(0.01)


@pytest.mark.parametrize("method", ["platt", "isotonic"])
def test_the_estimate_is_within_a_third_of_a_point_of_the_samples_own_share(rng, method):
    errors = []
    for _ in range(10):
        calibration = calibrated(rng, 1300, 2700, method)
        for share in (0.01, 0.05, 0.3, 0.6, 0.9):
            found = estimate_prevalence(traffic(rng, share, 1000), calibration)
            errors.append(abs(found.estimate - share))

    assert np.mean(errors) < 0.003


@pytest.mark.parametrize(
    ("samples", "size", "mean"),
    [(2000, 100, 50), (2000, 1000, 50), (30, 1000, 50), (300, 100_000, 50), (500, 20_000, 20)],
    ids=["little traffic", "usual", "few samples", "much traffic", "weak model"],
)
def test_intervals_cover_and_unchanged_mail_raises_no_alarm(rng, samples, size, mean):
    covered, alarms = [], []
    for _ in range(40):
        calibration = calibrated(rng, samples, samples, mean=mean)
        for share in (0.02, 0.4, 0.9):
            messages = traffic(rng, rng.binomial(size, share) / size, size, mean=mean)
            found = estimate_prevalence(messages, calibration)
            covered.append(found.low <= share <= found.high)
            alarms.append(bool(found.warnings))

    assert np.mean(covered) >= 0.92
    assert np.mean(alarms) <= 0.03


def test_the_interval_narrows_with_traffic_and_with_samples(rng):
    def width(samples, size):
        found = estimate_prevalence(traffic(rng, 0.3, size), calibrated(rng, samples, samples))
        return found.high - found.low

    sampling_alone = 2 * 1.96 * np.sqrt(0.3 * 0.7 / 1000)
    assert sampling_alone < width(3000, 1000) < 1.15 * sampling_alone
    assert width(3000, 10**6) < 0.01 < 0.03 < width(50, 10**6)


@pytest.mark.parametrize("size", [100, 10**6])
@pytest.mark.parametrize("share", [0, 1])
def test_traffic_of_one_label_gives_a_usable_prior(rng, share, size):
    found = estimate_prevalence(traffic(rng, share, size), CALIBRATION)

    assert 0 < found.estimate < 1
    assert found.estimate == pytest.approx(share, abs=0.006)
    assert found.low <= share <= found.high
    assert codes(found) == []


@pytest.mark.parametrize("evidence", [[], [80.0], [-80.0]])
def test_one_message_or_none_proves_nothing(evidence):
    found = estimate_prevalence(Histogram.of(evidence), CALIBRATION)

    assert codes(found) == ["few_messages"]
    assert found.high - found.low > 0.75
    assert found.sample_size == len(evidence)


@pytest.mark.parametrize("method", ["platt", "none"])
def test_without_calibration_the_estimate_says_so(rng, method):
    calibration = default_calibration(Settings(calibration=method))

    found = estimate_prevalence(traffic(rng, 0.2, 1000), calibration)

    assert codes(found) == ["uncalibrated"]
    assert (found.low, found.high, found.adjusted_count) == (0, 1, None)
    assert found.estimate == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize("centre", [0, 10, -10])
def test_mail_of_a_new_kind_is_drift(rng, centre):
    strange = Histogram.of(rng.normal(centre, 4, 120))

    found = estimate_prevalence(traffic(rng, 0.2, 880) + strange, CALIBRATION)

    assert "drift" in codes(found)


def test_drift_widens_the_interval_to_what_the_new_mail_could_be(rng):
    strange = Histogram.of(rng.normal(0, 2, 1000))

    found = estimate_prevalence(traffic(rng, 0.5, 9000) + strange, CALIBRATION)

    assert found.low < 0.45 < 0.55 < found.high


def test_mail_that_fades_toward_the_boundary_is_drift(rng):
    faded = traffic(rng, 0.3, 1000, mean=25, spread=5)

    assert codes(estimate_prevalence(faded, CALIBRATION)) == ["drift"]


@pytest.mark.parametrize("mean", [47, 200], ids=["certain but slight", "more clear-cut"])
def test_a_harmless_change_is_not_drift(rng, mean):
    assert codes(estimate_prevalence(traffic(rng, 0.3, 10**6, mean=mean), CALIBRATION)) == []


def test_a_wrong_curve_makes_the_methods_disagree_and_the_interval_still_covers(rng):
    timid = replace(CALIBRATION, curve=Curve.line(0.02))

    found = estimate_prevalence(traffic(rng, 0.3, 5000), timid)

    assert codes(found) == ["methods_disagree"]
    assert found.estimate < 0.2
    assert found.adjusted_count == pytest.approx(0.3, abs=0.01)
    assert found.low < 0.3 < found.high


CALIBRATIONS = [
    CALIBRATION,
    default_calibration(Settings()),
    calibrated(np.random.default_rng(2), method="isotonic"),
    calibrated(np.random.default_rng(3), method="none", mean=5000),
    calibrated(np.random.default_rng(4), 20, 20, spread=0),
    calibrated(np.random.default_rng(5), 50, 50, mean=0),
    calibrated(np.random.default_rng(6), 1, 1),
]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.lists(st.floats(allow_nan=False) | st.floats(-99, 99), max_size=6),
    st.sampled_from([1, 1000, 10**12]),
    st.sampled_from(CALIBRATIONS),
)
def test_any_traffic_gives_a_prior_inside_its_interval(evidence, copies, calibration):
    messages = Histogram(Histogram.of(evidence).counts * copies)

    with np.errstate(over="raise", divide="raise", invalid="raise"):
        found = estimate_prevalence(messages, calibration)

    assert 0 <= found.low <= found.estimate <= found.high <= 1
    assert 0 < found.estimate < 1
    assert found == estimate_prevalence(messages, calibration)
