import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from postprior_model.histogram import BINS, EDGES, Histogram

values = st.lists(st.floats(allow_nan=False), max_size=30)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(values, values)
def test_histograms_add_as_their_messages_do(first, second):
    both = Histogram.of(first) + Histogram.of(second) + Histogram()

    assert both == Histogram.of(second + first)
    assert both.total == len(first) + len(second)
    assert Histogram.unpack(both.pack()) == both


@pytest.mark.parametrize("scale", [1e-3, 1.0, 1e6])
def test_every_scale_of_evidence_is_kept_to_two_percent(scale):
    evidence = np.sort(np.random.default_rng(0).uniform(0.1, 10, 500) * scale)

    for signed in (evidence, -evidence[::-1]):
        centres, counts = Histogram.of(signed).occupied()
        assert np.repeat(centres, counts.astype(int)) == pytest.approx(signed, rel=0.016)


def test_counting_equals_numpy():
    evidence = np.concatenate([np.random.default_rng(0).normal(0, 50, 5000), EDGES[:-1]])

    assert np.array_equal(Histogram.of(evidence).counts, np.histogram(evidence, EDGES)[0])


def test_the_stored_format_stays_as_released():
    planes = bytearray(8 * 2561)
    planes[0] = planes[1280] = planes[2560] = 1
    planes[1793], planes[2561 + 1793] = 44, 1

    stored = Histogram.unpack(b"\x01" + zlib.compress(planes))

    assert stored == Histogram.of([-1e30, 0.0, 1e30] + [1.0] * 300)


def test_a_million_messages_take_a_few_kilobytes():
    assert len(Histogram.of(np.random.default_rng(0).normal(0, 50, 10**6)).pack()) < 3000


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\x02" + Histogram().pack()[1:],
        b"\x01garbage",
        Histogram().pack()[:-1],
        Histogram().pack() + b"x",
        b"\x01" + zlib.compress(bytes(8 * BINS + 8)),
        b"\x01" + zlib.compress(b"\xff" * 8 * BINS),
    ],
    ids=["empty", "newer", "garbage", "cut", "trailing", "long", "negative"],
)
def test_damage_is_refused(data):
    with pytest.raises(ValueError, match="histogram"):
        Histogram.unpack(data)


def test_nan_is_refused():
    with pytest.raises(ValueError, match="NaN"):
        Histogram.of([1.0, float("nan")])
