import numpy as np
import pytest
from scipy.stats import binomtest, norm
from sklearn import metrics
from sklearn.calibration import calibration_curve

from postprior_model.evaluation import Scores, measure
from postprior_model.evaluation.curves import (
    learning_curve,
    reliability,
    roc_points,
    worst_mistakes,
)
from postprior_model.evaluation.ranking import Ranking, resamples


def scores_of(is_spam, log_ratio, shift=0.0):
    log_odds = np.asarray(log_ratio, float) + shift
    verdict = np.where(log_odds >= 2, "spam", np.where(log_odds < 0, "ham", "unsure"))
    return Scores(np.asarray(is_spam, bool), np.asarray(log_ratio, float), log_odds, verdict)


def drawn(count, seed, decimals=9):
    generator = np.random.default_rng(seed)
    is_spam = generator.random(count) < 0.3
    log_ratio = generator.normal(np.where(is_spam, 2.0, -2.0), 2.0).round(decimals)
    return scores_of(is_spam, log_ratio, shift=-0.85)


@pytest.mark.parametrize("decimals", [9, 0], ids=["distinct", "tied"])
def test_figures_equal_scikit_learns(decimals):
    scores = drawn(3000, 1, decimals)
    truth, probability = scores.is_spam, scores.probability
    x, y, _ = metrics.roc_curve(truth, scores.log_ratio, drop_intermediate=False)
    observed, predicted = calibration_curve(truth, probability, n_bins=10)
    sizes = np.histogram(probability, 10, (0, 1))[0]
    expected = {
        "one_minus_roca": 1 - metrics.roc_auc_score(truth, scores.log_ratio),
        "missed_at_0.1%": 1 - y[x <= 0.001].max(),
        "missed_at_1%": 1 - y[x <= 0.01].max(),
        "log_loss": metrics.log_loss(truth, probability),
        "brier": metrics.brier_score_loss(truth, probability),
        "calibration_error": np.average(abs(observed - predicted), weights=sizes[sizes > 0]),
    }
    figures = measure(scores)
    assert {name: figures[name].value for name in expected} == pytest.approx(expected, abs=1e-12)
    assert [given for given, _ in reliability(scores)] == pytest.approx(predicted)
    assert [found.value for _, found in reliability(scores)] == pytest.approx(observed)
    assert metrics.auc(*zip(*roc_points(scores), strict=True)) == pytest.approx(
        expected["one_minus_roca"]
    )


def test_a_resample_keeps_each_labels_size_and_equals_a_weighted_auc():
    scores = drawn(500, 2, decimals=0)
    weights = next(resamples(scores.is_spam, 1, seed=0))
    assert weights[scores.is_spam].sum() == scores.messages["spam"]
    assert weights.sum() == 500
    auc = metrics.roc_auc_score(scores.is_spam, scores.log_ratio, sample_weight=weights)
    area = Ranking(scores.is_spam, scores.log_ratio).roc(weights).area_above()
    assert area == pytest.approx(1 - auc)


def test_intervals_cover_the_true_error_and_are_no_wider_than_its_spread(monkeypatch):
    monkeypatch.setattr("postprior_model.evaluation.metrics.RESAMPLES", 200)
    figures = [measure(drawn(300, seed))["one_minus_roca"] for seed in range(30)]
    truth = norm.cdf(-4 / (2 * 2**0.5))
    assert sum(each.low <= truth <= each.high for each in figures) >= 26
    spread = np.std([each.value for each in figures])
    assert np.mean([each.high - each.low for each in figures]) == pytest.approx(
        4 * spread, rel=0.35
    )


def test_verdicts_are_counted_with_exact_intervals():
    scores = scores_of([1, 1, 1, 1, 0, 0, 0], [5, 1, 1, -3, 1, -2, -4])
    figures = measure(scores)
    counts = {"false_positives": (0, 3), "ham_unsure": (1, 3)}
    for name, (count, total) in (
        counts | {"false_negatives": (1, 4), "spam_unsure": (2, 4)}
    ).items():
        figure = figures[name]
        assert (figure.count, figure.of) == (count, total)
        assert (figure.low, figure.high) == pytest.approx(binomtest(count, total).proportion_ci())
    assert worst_mistakes(scores, "spam", 2) == [3, 1]
    assert worst_mistakes(scores, "ham", 2) == [4]


def test_a_confident_mistake_costs_its_whole_log_odds():
    assert measure(scores_of([1, 0], [-1000, -1000]))["log_loss"].value == 500


def test_one_label_alone_cannot_be_measured():
    with pytest.raises(ValueError, match="no ham"):
        measure(scores_of([1, 1], [1, 2]))


def test_the_learning_curve_follows_the_rows():
    first, second = learning_curve(scores_of([1] * 30 + [1, 0] * 15, [0] * 30 + [5, 1] * 15))
    assert (first.spam_missed, first.ham_held) == (1, None)
    assert (second.start, second.end, second.spam_missed, second.ham_held) == (30, 60, 0, 1)
