import hashlib
import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.calibration import calibration_curve
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

from postprior_model.calibration import (
    SAMPLE_WINDOW,
    Calibration,
    choose_samples,
    default_calibration,
    fit_calibration,
    refit_due,
)
from postprior_model.calibration.isotonic import pool_violators
from postprior_model.calibration.odds import expit
from postprior_model.histogram import CENTRES, EDGES
from postprior_model.settings import Settings
from tests.support.evidence import TRUE_SLOPE, calibrated, draw, log_loss

PLATT, ISOTONIC = Settings(), Settings(calibration="isotonic")
both_methods = pytest.mark.parametrize("method", ["platt", "isotonic"])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-3, 0), (1e3, 0), (1, -30), (1, 5000)])
def test_platt_approaches_balanced_logistic_regression_at_any_scale(rng, scale, shift):
    evidence, is_spam = draw(rng, 8000, 20000, mean=20)
    peer = LogisticRegression(C=1e9, class_weight="balanced", tol=1e-9)
    peer.fit(evidence[:, None], is_spam)
    probe = np.array([-20.0, 0.0, 20.0])

    curve = fit_calibration(evidence * scale + shift, is_spam, PLATT).curve

    expected = peer.decision_function(probe[:, None])
    assert curve.over(probe * scale + shift) == pytest.approx(expected, abs=0.04)


def test_pooling_equals_scikit_learns_isotonic_regression(rng):
    evidence = np.sort(rng.normal(0, 2, 500))
    is_spam, weight = rng.random(500) < expit(evidence), rng.uniform(0.5, 2, 500)
    peer = IsotonicRegression().fit(evidence, is_spam, sample_weight=weight)

    blocks = pool_violators(evidence, weight * is_spam, weight * ~is_spam)

    shares = [block.spam / (block.spam + block.ham) for block in blocks]
    assert shares == pytest.approx(np.unique(peer.predict(evidence).round(12)))
    assert shares == pytest.approx(peer.predict([block.evidence for block in blocks]))


@both_methods
def test_calibration_undoes_a_feature_copied_five_times(rng, method):
    def copied(size):
        is_spam = np.arange(size) % 2 == 0
        return 5 * (1.5 * rng.normal(1.5 * is_spam) - 1.5**2 / 2), is_spam

    calibration = fit_calibration(*copied(4000), Settings(calibration=method))
    evidence, is_spam = copied(100_000)
    log_ratios = calibration.curve.over(evidence)

    assert calibration.method == method
    assert log_loss(evidence, is_spam) > 1
    assert log_loss(log_ratios, is_spam) == pytest.approx(0.47, abs=0.01)
    assert ((log_ratios > 0) == is_spam).mean() == pytest.approx(0.77, abs=0.01)


def test_isotonic_follows_a_bend_that_a_line_cannot(rng):
    def bent(size):
        evidence, is_spam = draw(rng, size, size, mean=1, spread=1)
        return np.exp(2 * evidence), is_spam

    samples, (evidence, is_spam) = bent(3000), bent(20000)
    platt, isotonic = (
        log_loss(fit_calibration(*samples, chosen).curve.over(evidence), is_spam)
        for chosen in (PLATT, ISOTONIC)
    )

    assert isotonic < log_loss(np.log(evidence), is_spam) + 0.01 < platt


@both_methods
@pytest.mark.parametrize(("spam", "ham"), [(5000, 500), (500, 5000)])
def test_no_prior_hides_in_the_fit(rng, method, spam, ham):
    # An unweighted fit would put ln 10 = 2.3 here.
    assert abs(calibrated(rng, spam, ham, method, mean=20).log_ratio(0.0)) < 0.4


@pytest.mark.parametrize(("spam", "ham"), [(20, 20), (200, 20), (20, 2000)])
def test_twenty_samples_of_a_label_are_enough(rng, spam, ham):
    evidence, is_spam = draw(rng, 5000, 5000)
    best = log_loss(TRUE_SLOPE * evidence, is_spam)

    fits = [calibrated(rng, spam, ham) for _ in range(30)]

    assert {fit.method for fit in fits} == {"platt"}
    assert max(log_loss(fit.curve.over(evidence), is_spam) for fit in fits) < best + 0.05


@both_methods
@pytest.mark.parametrize("size", [20, 1000])
@pytest.mark.parametrize(("mean", "shift"), [(0.01, 0), (50, 0), (1e5, 0), (50, -400)])
def test_separable_samples_earn_odds_bounded_by_their_number(rng, method, size, mean, shift):
    evidence, is_spam = draw(rng, size, size, mean=mean, spread=mean / 100)

    fit = fit_calibration(evidence + shift, is_spam, Settings(calibration=method))

    for typical in (fit.log_ratio(shift + mean), -fit.log_ratio(shift - mean)):
        assert np.log(size) * 0.9 < typical < np.log(size) * 3.5


def test_wrong_labels_do_not_flatten_the_line(rng):
    evidence, is_spam = draw(rng, 3000, 3000)
    is_spam ^= rng.random(6000) < 0.02
    plain = LogisticRegression(C=1e9).fit(evidence[:, None], is_spam).coef_[0, 0]

    assert plain < TRUE_SLOPE / 2
    assert fit_calibration(evidence, is_spam, PLATT).curve.slope == pytest.approx(TRUE_SLOPE, 0.25)


@pytest.mark.parametrize("mean", [0, -50])
def test_evidence_that_misleads_or_says_nothing_leaves_the_prior_in_charge(rng, mean):
    evidence, is_spam = draw(rng, 300, 300, mean=mean)

    fit = fit_calibration(evidence, is_spam, PLATT)

    assert fit.method == "default"
    assert "cannot tell" in fit.warnings[0]
    assert np.abs(fit.curve.over(evidence)).max() == pytest.approx(1)


@pytest.mark.parametrize(("spam", "ham"), [(0, 0), (500, 0), (500, 19), (1, 1)])
def test_too_few_samples_give_the_default_and_say_how_many(rng, spam, ham):
    fit = calibrated(rng, spam, ham)

    assert (fit.method, fit.curve) == ("default", default_calibration(PLATT).curve)
    assert fit.samples == {"spam": spam, "ham": ham}
    assert f"{spam} spam and {ham} ham" in fit.warnings[0]


def test_isotonic_falls_back_to_platt_and_says_so(rng):
    samples = draw(rng, 1000, 299)

    fit = fit_calibration(*samples, ISOTONIC)

    assert (fit.method, fit.curve) == ("platt", fit_calibration(*samples, PLATT).curve)
    assert "300 samples" in fit.warnings[0]


def test_no_calibration_leaves_the_evidence_exactly(rng):
    for fit in (calibrated(rng, method="none"), default_calibration(Settings(calibration="none"))):
        assert (fit.method, fit.warnings) == ("none", ())
        assert [fit.log_ratio(x) for x in (-1234.5678, 0.0, 0.1)] == [-1234.5678, 0.0, 0.1]


clumps = st.lists(
    st.tuples(
        st.floats(-1e7, 1e7) | st.integers(-3, 3).map(float),
        st.sampled_from([0, 1, 20, 300]),
        st.sampled_from([0, 1, 20, 300]),
    ),
    min_size=1,
    max_size=8,
)


@both_methods
@settings(derandomize=True, deadline=None, max_examples=150)
@given(clumps=clumps)
def test_any_samples_give_a_finite_rising_curve_that_is_stored_exactly(method, clumps):
    values, spam, ham = zip(*clumps, strict=True)
    evidence = np.concatenate([np.repeat(values, spam), np.repeat(values, ham)])

    with np.errstate(over="raise", divide="raise", invalid="raise"):
        fit = fit_calibration(
            evidence, np.arange(len(evidence)) < sum(spam), Settings(calibration=method)
        )

    probe = np.sort([*values, *fit.curve.evidence, -1e9, 1e9])
    log_ratios = [fit.log_ratio(x) for x in probe.tolist()]
    assert np.isfinite(log_ratios).all()
    assert log_ratios == sorted(log_ratios)
    assert log_ratios == pytest.approx(fit.curve.over(probe))
    assert Calibration.from_dict(json.loads(json.dumps(fit.to_dict(), allow_nan=False))) == fit


@both_methods
def test_calibration_ties_no_messages(rng, method):
    curve = calibrated(rng, method=method).curve

    assert (np.diff(curve.over(np.linspace(-500, 500, 10001))) > 0).all()


@both_methods
def test_the_order_of_the_samples_changes_no_bit(rng, method):
    (evidence, is_spam), order = draw(rng, 700, 900), rng.permutation(1600)
    chosen = Settings(calibration=method)

    fit = fit_calibration(evidence, is_spam, chosen)

    assert fit == fit_calibration(evidence[order], is_spam[order], chosen)
    assert len(json.dumps(fit.to_dict())) < 4000


def test_reliability_equals_scikit_learns_curve(rng):
    evidence, is_spam = draw(rng, 3000, 3000, mean=15)
    evidence = CENTRES[np.searchsorted(EDGES, evidence) - 1]
    fit = fit_calibration(evidence, is_spam, PLATT)
    observed, predicted = calibration_curve(is_spam, expit(fit.curve.over(evidence)), n_bins=10)

    bins = fit.reliability()

    assert [each.observed for each in bins] == pytest.approx(observed)
    assert [each.predicted for each in bins] == pytest.approx(predicted)
    assert sum(each.count for each in bins) == 6000
    assert default_calibration(PLATT).reliability() == []


@pytest.mark.parametrize(
    "damage", [{"format": 2}, {"slope": -1.0}, {"slope": None}, {"spam": ""}, {"evidence": []}]
)
def test_a_damaged_calibration_is_refused(rng, damage):
    with pytest.raises(ValueError, match=r"calibration|curve|histogram"):
        Calibration.from_dict(calibrated(rng).to_dict() | damage)


def test_evidence_that_is_not_finite_is_refused():
    with pytest.raises(ValueError, match="finite"):
        fit_calibration(np.array([1.0, np.inf]), np.array([True, False]), PLATT)


def test_refits_grow_rarer_but_never_stop():
    refits, last = [], 0
    for messages in range(1, 100_001):
        if refit_due(messages - last, messages, messages // 3):
            refits.append(last := messages)

    assert len(refits) < 200
    assert np.diff(refits).max() <= 2000
    assert not refit_due(0, 0)


def test_the_first_ham_after_much_spam_is_calibrated_at_once():
    assert not refit_due(19, 50_019, rarer=19)
    assert refit_due(20, 50_020, rarer=20)


def test_samples_are_recent_bounded_and_steady():
    identities = [hashlib.md5(b"%d" % i).digest() for i in range(SAMPLE_WINDOW + 600)]

    before, after = choose_samples(identities[:-100]), choose_samples(identities)

    chosen = set(after)
    assert len(after) == 3000
    assert after == [each for each in identities[600:] if each in chosen]
    assert len(chosen & set(before)) > 2900
    assert choose_samples(identities[:50]) == identities[:50]


def test_calibrating_and_estimating_import_no_scipy_solver():
    program = (
        "import sys, postprior_model.calibration, postprior_model.prevalence;"
        "sys.exit(any(f'scipy.{name}' in sys.modules for name in ('optimize', 'stats', 'special')))"
    )

    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
