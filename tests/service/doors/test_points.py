import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from postprior.doors.common.points import MAX_POINTS, MIN_POINTS, judge
from postprior_model.calibration.odds import logit
from postprior_model.score import Score

thresholds = st.floats(1e-6, 1 - 1e-9)


def score_of(log_odds, threshold=0.9):
    probability = 1 / (1 + math.exp(min(-log_odds, 700)))
    return Score("spam" if probability >= threshold else "ham", probability, log_odds, 0.5, 0.0)


@pytest.mark.parametrize(
    ("probability", "points"),
    [(1e-9, -10.0), (0.01, -1.8), (0.5, 2.8), (0.8999, 4.9), (0.9001, 5.0), (0.999, 9.7)],
)
def test_worked_cases(probability, points):
    assert judge(score_of(logit(probability)), 0.9, None).points == points


@given(thresholds, st.floats(-1e-14, 1e-14) | st.floats(-0.2, 0.2) | st.floats(-1e6, 1e6))
def test_five_points_as_printed_is_exactly_the_spam_threshold(threshold, distance):
    score = score_of(logit(threshold) + distance, threshold)

    printed = f"{judge(score, threshold, None).points:.1f}"

    assert (float(printed) >= 5.0) == (score.verdict == "spam")
    assert MIN_POINTS <= float(printed) <= MAX_POINTS
    assert printed != "-0.0"


@given(st.floats(-40, 40), st.floats(0, 40))
def test_more_odds_never_give_fewer_points(log_odds, more):
    low, high = (judge(score_of(x), 0.9, None).points for x in (log_odds, log_odds + more))
    assert low <= high


@pytest.mark.parametrize(
    ("probability", "reject_threshold", "action"),
    [
        (0.999999, None, "add header"),
        (0.99, 0.999, "add header"),
        (0.9999, 0.999, "reject"),
        (0.8, 0.6, "no action"),
    ],
)
def test_only_spam_is_rejected_and_only_on_request(probability, reject_threshold, action):
    assert judge(score_of(logit(probability)), 0.9, reject_threshold).action == action


def test_an_untrained_filter_gives_no_points_whatever_its_odds():
    judgement = judge(Score("unsure", 1.0, 50.0, 0.5, 50.0, "too little ham"), 0.9, 0.9)
    assert (judgement.points, judgement.action, judgement.probability) == (0, "no action", None)
