import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from postprior_model import Settings, TokenizerOptions
from postprior_model.evaluation import cross_validate, tune
from postprior_model.evaluation.thresholds import ham_needed, threshold_for
from postprior_model.evaluation.tuning import candidates
from tests.support.labelled_texts import labelled_texts, rows_of

OPTIONS = TokenizerOptions()
ONE_MODEL = {"model", "weighting"}


@pytest.fixture(scope="module")
def rows():
    return rows_of(labelled_texts(600))


@pytest.mark.parametrize(
    ("highest", "expected"),
    [(0.5, 0.51), (0.57, 0.58), (0.9312, 0.932), (0.999951, 0.999952), (1.0, 1 - 1e-15)],
)
def test_a_threshold_is_a_short_decimal_just_above_the_ham(highest, expected):
    assert threshold_for(np.array([0.01, highest]), 0.001) == expected


def test_new_ham_stays_within_the_budget_on_average():
    generator = np.random.default_rng(0)
    # For uniform scores, the share of new ham that reaches a threshold is one minus it.
    rates = [1 - threshold_for(generator.random(250), 0.01) for _ in range(2000)]
    assert 0.007 < np.mean(rates) <= 0.01


def test_showing_a_budget_takes_about_three_over_it():
    assert ham_needed(0.001) == 2995


def test_only_what_the_counts_support_is_tried():
    def kinds(options, fixed=()):
        return {(each.model, each.weighting) for each in candidates(Settings(), options, fixed)}

    plain = {("multinomial", "none"), ("complement", "none")}
    weighted = {("multinomial", "tfidf"), ("complement", "tfidf")}
    assert kinds(OPTIONS) == plain | weighted | {("bernoulli", "none")}
    assert kinds(TokenizerOptions(term_counts=True)) == plain
    assert kinds(OPTIONS, ONE_MODEL) == {("multinomial", "none")}


def test_the_chosen_settings_give_the_reported_verdicts_within_both_budgets(rows):
    tuning = tune(rows, Settings(), OPTIONS, false_positives=0.01, unsure=0.05, prior=0.6)
    scores = cross_validate(rows, tuning.settings, OPTIONS, prior=0.6)
    ham, spam = scores.verdict[~scores.is_spam], scores.verdict[scores.is_spam]
    assert (ham == "spam").sum() == tuning.after.false_positives.count
    assert (spam == "ham").sum() == tuning.after.false_negatives.count
    assert 0 < (ham == "spam").mean() <= 0.01
    assert (ham != "ham").mean() <= 0.05
    assert tuning.warnings == []


def test_a_poor_alpha_is_replaced_by_the_best_tried(rows):
    start = Settings(alpha=1e-9, calibration="none")
    tuning = tune(rows, start, OPTIONS, fixed=ONE_MODEL)
    best = min(tuning.trials, key=lambda trial: trial.one_minus_roca)
    assert tuning.settings.alpha == best.settings.alpha != start.alpha
    scores = cross_validate(rows, best.settings, OPTIONS)
    assert best.one_minus_roca == pytest.approx(1 - roc_auc_score(scores.is_spam, scores.log_ratio))


def test_too_little_ham_is_said_and_never_lowers_the_threshold():
    texts = [(label, f"{label} {label}ful {label}ly {text}") for label, text in labelled_texts(150)]
    tuning = tune(rows_of(texts), Settings(), OPTIONS, fixed=ONE_MODEL)
    assert tuning.settings.spam_threshold == Settings().spam_threshold
    assert "too few to show a false-positive rate of 0.1%" in tuning.warnings[0]


def test_a_fixed_threshold_stays_and_a_missed_budget_is_said(rows):
    start = Settings(spam_threshold=0.3, ham_threshold=0.3)
    tuning = tune(rows, start, OPTIONS, false_positives=0.01, fixed={*ONE_MODEL, "spam_threshold"})
    assert tuning.settings.ham_threshold <= tuning.settings.spam_threshold == 0.3
    assert "not met" in tuning.warnings[0]


def test_copies_do_not_pass_for_more_mail(rows):
    with pytest.raises(ValueError, match="too few to tune on"):
        tune(rows[:30] * 10, Settings(), OPTIONS)
