"""Deltas and counts, against a direct count in a dict."""

import random
import threading
from collections import Counter
from hashlib import blake2b

import numpy as np
import pytest

from postprior_model.counts import SHARDS, Counts, Delta
from postprior_model.counts.summary import MAX_COUNT
from postprior_model.tokens import FIELD_MASK, Tokens
from tests.support.counted import (
    counts_of,
    delta_of,
    direct_count,
    random_keys,
    random_lessons,
    settled,
    table_of,
)

EMPTY_BYTES = Counts().nbytes


def whole(counts):
    return Delta.sum(counts.shard(index) for index in range(SHARDS))


def spam_with(keys, step=1):
    return Delta.of([(Tokens(keys), "spam", step)])


def mix(word):
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    word = (word ^ word >> 27) * 0x94D049BB133111EB % 2**64
    return word ^ word >> 31


def plain_checksum(table, totals):
    hashes = {key: mix((mix(key) + s + (h << 32)) % 2**64) for key, (s, h) in table.items()}
    sums = sum(hashes.values()), sum(mix(hashed ^ key) for key, hashed in hashes.items())
    digest = b"".join((each % 2**64).to_bytes(8, "little") for each in sums)
    return blake2b(digest + totals.pack(), digest_size=16).hexdigest()


def assert_holds(counts, lessons, keys):
    table = direct_count((*lesson, 1) for lesson in lessons)
    assert table_of(whole(counts)) == table
    assert counts.look_up(keys).tolist() == [list(table.get(k, (0, 0))) for k in keys.tolist()]
    assert counts.tokens == len(table)
    assert +Counter(counts.messages) == Counter(label for _, label in lessons)
    fields = np.zeros_like(counts.fields)
    for key, pair in table.items():
        fields[key & FIELD_MASK] += (*pair, 1)
    assert np.array_equal(counts.fields, fields)
    assert counts.checksum == plain_checksum(table, delta_of(lessons).within([SHARDS - 1]))


@pytest.mark.parametrize("term_counts", [False, True])
def test_a_delta_is_the_direct_count_however_it_is_split(term_counts):
    rng = random.Random(1)
    lessons = random_lessons(1, 60, term_counts=term_counts, signals=True)
    steps = [(*lesson, rng.choice((1, -1))) for lesson in lessons]
    delta = Delta.of(steps)
    assert table_of(delta) == direct_count(steps)
    rng.shuffle(steps)
    assert Delta.sum(Delta.of(steps[i : i + 9]) for i in range(0, 60, 9)).pack() == delta.pack()


def test_a_change_and_its_reverse_are_no_change():
    lessons = random_lessons(2, 20, signals=True)
    assert delta_of(lessons)
    assert not Delta.sum([delta_of(lessons), delta_of(lessons, -1)])
    assert Delta.of([(Tokens(np.empty(0, np.uint64)), "ham", 1)])


def test_shards_split_a_delta_by_the_top_byte_of_its_keys():
    lessons = random_lessons(3, 50, vocabulary=2000, signals=True)
    delta, counts = delta_of(lessons), counts_of(lessons)
    for index in range(SHARDS):
        part = delta.within([index])
        assert {key >> 56 for key in table_of(part)} <= {index}
        assert part == counts.shard(index)
    assert (
        Delta.sum([delta.within(range(0, SHARDS, 2)), delta.within(range(1, SHARDS, 2))]) == delta
    )
    assert not delta.within([])


@pytest.mark.parametrize("seed", range(4))
def test_any_history_ends_in_the_direct_count(seed):
    rng = random.Random(seed)
    pool = random_lessons(seed, 300, vocabulary=20_000, term_counts=seed == 0, signals=True)
    keys = np.unique(np.concatenate([tokens.keys for tokens, _ in pool]))
    counts, learned = Counts(), {}
    for _ in range(25):
        steps = []
        for i in rng.sample(range(len(pool)), rng.choice((1, 3, 30, 300))):
            if i in learned:
                steps.append((*learned.pop(i), -1))
            if rng.random() < 0.5:
                learned[i] = pool[i][0], rng.choice(("spam", "ham"))
                steps.append((*learned[i], 1))
        counts = counts.plus(Delta.of(steps))
        if rng.random() < 0.6:
            counts.settle()
        assert_holds(counts, learned.values(), keys)
        if rng.random() < 0.5:
            groups = counts.counts_of_counts().groups()
            found = zip(groups.keys.tolist(), groups.pairs.tolist(), groups.sizes, strict=True)
            assert {(key & FIELD_MASK, *pair): size for key, pair, size in found} == Counter(
                (key & FIELD_MASK, *pair) for key, pair in table_of(whole(counts)).items()
            )


def test_shards_and_signed_log_entries_load_together():
    lessons = random_lessons(4, 60, signals=True)
    old = counts_of(lessons[:40])
    log = [delta_of(lessons[:10], -1), delta_of(lessons[40:])]
    loaded = Counts.of([*log, *(old.shard(index) for index in range(SHARDS))])
    assert_holds(loaded, lessons[10:], lessons[0][0].keys)


def test_old_counts_stay_until_newer_ones_settle_and_then_refuse():
    lessons = random_lessons(5, 40)
    keys = lessons[-1][0].keys
    first = counts_of(lessons[:20])
    second = first.plus(delta_of(lessons[20:30]))
    third = second.plus(delta_of(lessons[30:]))
    assert_holds(first, lessons[:20], keys)
    assert_holds(second, lessons[:30], keys)
    third.settle()
    assert_holds(third, lessons, keys)
    for old in (first, second):
        with pytest.raises(RuntimeError, match="out of date"):
            old.look_up(keys)
    with pytest.raises(RuntimeError, match="out of date"):
        second.settle()


def test_a_refused_change_leaves_no_trace():
    lessons = random_lessons(6, 20)
    tokens, label = lessons[0]
    counts, no_keys = counts_of(lessons), tokens.keys[:0]
    huge = Tokens(tokens.keys[:1], np.array([MAX_COUNT], np.uint32))
    refusals = {
        "token's count would fall": [(Tokens(tokens.keys + np.uint64(16)), label, -1)],
        "messages would fall": [(Tokens(no_keys), label, -1)] * 21,
        "signal's count would fall": [(Tokens(no_keys, None, {"spf": "fail"}), label, -1)],
        "would pass": [(huge, label, 1)],
        "0 is not": [(Tokens(np.zeros(1, np.uint64)), label, 1)],
    }
    for reason, steps in refusals.items():
        with pytest.raises(ValueError, match=reason):
            counts.plus(Delta.of(steps))
    assert_holds(counts, lessons, tokens.keys)


def test_a_token_costs_at_most_40_bytes_while_growing_churning_and_shrinking():
    parts = random_keys(np.random.default_rng(7), 120_000).reshape(120, -1)
    steps = [spam_with(keys) for keys in parts[:60]]
    for old, new in zip(parts[:60], parts[60:], strict=True):
        steps += [spam_with(old, -1), spam_with(new)]
    steps += [spam_with(keys, -1) for keys in parts[60:]]
    counts = Counts()
    for step in steps:
        counts = settled(counts, step)
        assert counts.nbytes <= 40 * counts.tokens + EMPTY_BYTES
    assert counts.checksum == Counts().checksum


def test_keys_of_one_shard_do_not_crowd_together():
    keys = random_keys(np.random.default_rng(8), 50_000) >> np.uint64(8)
    counts = settled(Counts(), spam_with(keys))
    taken = counts._tables.table.words[::2] != 0
    longest_run = np.diff(np.flatnonzero(~taken)).max()
    assert longest_run < 100
    assert counts.look_up(keys)[:, 0].all()


def test_a_reader_sees_no_change_while_counts_settle_and_grow():
    rng = np.random.default_rng(9)
    counts, learned = Counts(), np.empty(0, np.uint64)
    for _ in range(8):
        fresh = random_keys(rng, 40_000)
        counts = counts.plus(spam_with(fresh))
        learned = np.concatenate([learned, fresh])
        keys = np.concatenate([rng.choice(learned, 5000), random_keys(rng, 5000)])
        expected = np.repeat([[1, 0], [0, 0]], 5000, axis=0)
        writer = threading.Thread(target=counts.settle)
        writer.start()
        while writer.is_alive():
            assert np.array_equal(counts.look_up(keys), expected)
        assert np.array_equal(counts.look_up(keys), expected)
