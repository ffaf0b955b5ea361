import numpy as np
import pytest

from postprior_model import Classifier, Settings, TokenizerOptions
from postprior_model.evaluation import cross_validate, replay
from postprior_model.evaluation.replay import assign_folds
from tests.support.labelled_texts import labelled_texts, rows_of

DEFAULTS = Settings(), TokenizerOptions()
TEXTS = labelled_texts(200)


@pytest.mark.parametrize("delay", [0, 25])
@pytest.mark.parametrize("corrections_from", [None, 90])
def test_a_replay_equals_the_public_classifier_driven_in_a_loop(delay, corrections_from):
    texts = [*TEXTS, TEXTS[0]]
    classifier, given, even = Classifier(), [], []
    for index, (_, text) in enumerate(texts):
        given.append(classifier.score(text))
        even.append(classifier.score(text, prior=0.5).log_odds)
        if (due := index - delay) >= 0:
            label, text = texts[due]
            if corrections_from is None or due < corrections_from:
                classifier.learn(text, label)
            elif given[due].verdict != label:
                classifier.learn(text, label, sample=False)

    scores = replay(rows_of(texts), *DEFAULTS, delay=delay, corrections_from=corrections_from)

    assert scores.log_ratio.tolist() == even
    assert scores.log_odds.tolist() == [score.log_odds for score in given]
    assert scores.verdict.tolist() == [score.verdict for score in given]


def test_a_label_never_reaches_its_own_score():
    rows = rows_of(TEXTS)
    flipped = [*rows[:-1], rows[-1]._replace(label="ham" if rows[-1].label == "spam" else "spam")]
    assert replay(rows, *DEFAULTS).log_odds[-1] == replay(flipped, *DEFAULTS).log_odds[-1]


def test_a_prior_moves_the_verdicts_and_not_the_ranking():
    rows = rows_of(TEXTS)
    even, rare = (replay(rows, *DEFAULTS, prior=prior) for prior in (0.5, 0.02))
    assert rare.log_ratio.tolist() == even.log_ratio.tolist()
    assert rare.log_odds == pytest.approx(even.log_odds + np.log(2 / 98))


def test_a_fold_is_scored_by_a_filter_that_learned_the_others():
    rows = rows_of(TEXTS)
    folds = assign_folds(rows, 5, seed=3)
    classifier = Classifier()
    for index in np.flatnonzero(folds != 2):
        classifier.learn(TEXTS[index][1], TEXTS[index][0])
    held = np.flatnonzero(folds == 2)
    expected = [classifier.score(TEXTS[index][1]).log_odds for index in held]
    assert cross_validate(rows, *DEFAULTS, seed=3)[held].log_odds.tolist() == expected


def test_folds_are_seeded_even_and_keep_copies_together():
    rows = rows_of(TEXTS)
    folds = assign_folds(rows, 5, seed=0)
    spam = np.array([row.label == "spam" for row in rows])
    assert np.ptp(np.bincount(folds[spam])) <= 1
    assert np.ptp(np.bincount(folds[~spam])) <= 1
    assert assign_folds(rows[::-1] + rows, 5, seed=0).tolist() == [*folds[::-1], *folds]
    assert assign_folds(rows, 5, seed=1).tolist() != folds.tolist()


def test_more_folds_than_messages_are_refused():
    with pytest.raises(ValueError, match="at least 5 different"):
        assign_folds(rows_of(TEXTS[:6]), 5, seed=0)
