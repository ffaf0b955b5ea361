"""The hash table of one message's keys answers as Python's own sets and lists do."""

import numpy as np
import pytest

from postprior_model.counts.key_sets import are_distinct, rows_among


def keys_of(values):
    return np.array(values, np.uint64)


@pytest.mark.parametrize("size", [0, 1, 2, 7, 2000])
def test_keys_are_found_in_their_rows(size):
    pool = np.random.default_rng(size).integers(1, 2**64, 2 * size + 3, np.uint64)
    keys, wanted = pool[:size], np.concatenate([pool[::-1], pool])
    rows = {key: row for row, key in enumerate(keys.tolist())}

    assert rows_among(keys, wanted).tolist() == [rows.get(key, -1) for key in wanted.tolist()]
    assert are_distinct(keys)


@pytest.mark.parametrize("values", [[0], [5, 0, 6], [5, 5], [*range(1, 900), 1]])
def test_a_zero_or_a_repeat_is_noticed(values):
    assert not are_distinct(keys_of(values))
