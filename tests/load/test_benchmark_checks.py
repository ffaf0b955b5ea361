"""A benchmark must not report a target as met when it could not measure it."""

import math

from load_tests.harness.bulk import is_quiet
from load_tests.harness.markdown import Target, judge


def test_a_quiet_spell_with_a_long_tail_is_not_quiet():
    assert is_quiet([0.001] * 98 + [0.005] * 2)
    assert not is_quiet([0.001] * 98 + [0.062] * 2)


def test_a_target_without_a_measurement_fails_the_run(capsys):
    assert judge([Target("p99", math.nan, at_most=2)]) == 1
    assert "not measured" in capsys.readouterr().out
