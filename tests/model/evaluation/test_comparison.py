import numpy as np
import pytest
from scipy.stats import binomtest

from postprior_model.evaluation.comparison import compare


def compared(*groups):
    """Each group is a count, the label, and whether each filter said spam."""
    rows = [row for count, *row in groups for _ in range(count)]
    return compare(*np.array(rows, np.bool_).T)


def test_each_kind_of_error_is_counted_with_the_mail_that_only_one_got_right():
    result = compared((2, 0, 0, 1), (1, 0, 1, 0), (1, 0, 1, 1), (6, 0, 0, 0), (9, 1, 0, 1))

    ham, spam = result.false_positives, result.missed_spam
    assert (ham.ours.count, ham.other.count, ham.ours.of) == (2, 3, 10)
    assert (ham.only_ours_right, ham.only_other_right, ham.better) == ((0, 1), (2,), None)
    assert (ham.other.low, ham.other.high) == pytest.approx(binomtest(3, 10).proportion_ci())
    assert (spam.only_other_right, spam.better) == (tuple(range(10, 19)), "other")


@pytest.mark.parametrize(("wins", "losses"), [(5, 0), (6, 0), (12, 3), (4, 4), (140, 100)])
def test_the_p_value_is_that_of_the_exact_sign_test(wins, losses):
    errors = compared((wins, 1, 1, 0), (losses, 1, 0, 1), (50, 1, 0, 0)).missed_spam
    expected = binomtest(wins, wins + losses).pvalue
    assert errors.p_value == pytest.approx(expected)
    assert errors.better == ("ours" if expected < 0.05 else None)


def test_filters_that_agree_do_not_differ_and_a_missing_label_has_no_rate():
    result = compared((5, 1, 1, 1))
    assert (result.false_positives, result.missed_spam.p_value) == (None, 1.0)
