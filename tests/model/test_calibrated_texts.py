"""Calibration and the prior, from texts to verdicts."""

import numpy as np
import pytest

from postprior_model import Classifier
from tests.support.evidence import log_loss, texts


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def lessons_of(rng, spam, ham, **shape):
    return [
        (text, label)
        for label, count in (("spam", spam), ("ham", ham))
        for text in texts(rng, label, count, **shape)
    ]


def trained(lessons, **how):
    classifier = Classifier()
    for text, label in lessons:
        classifier.learn(text, label, **how)
    return classifier


def even_log_loss(classifier, lessons):
    log_odds = np.array([classifier.score(text, prior=0.5).log_odds for text, _ in lessons])
    return log_loss(log_odds, [label == "spam" for _, label in lessons])


def test_re_estimating_the_prior_cuts_false_positives_at_2_percent_spam(rng):
    classifier = trained(lessons_of(rng, 1000, 1000, words=24))
    spam, ham = texts(rng, "spam", 60, words=24), texts(rng, "ham", 2940, words=24)

    def false_positives():
        return sum(classifier.score(text).verdict == "spam" for text in ham)

    before, estimate = false_positives(), classifier.estimate_prior(spam + ham)
    classifier.prior = estimate.estimate

    assert estimate.low < 0.02 < estimate.high
    assert estimate.warnings == ()
    assert false_positives() < before / 3


def test_importing_all_spam_first_gives_the_same_estimate(rng):
    lessons = lessons_of(rng, 400, 400, words=24)
    messages = [text for text, _ in lessons_of(rng, 100, 900, words=24)]

    in_turn = trained(lessons).estimate_prior(messages)

    assert in_turn == trained(lessons[i] for i in rng.permutation(800)).estimate_prior(messages)
    assert in_turn.low < 0.1 < in_turn.high


def test_campaigns_of_near_duplicates_do_not_make_new_mail_look_certain(rng):
    originals = lessons_of(rng, 25, 25, words=40)
    copies = [(f"{text} ref{n}", label) for text, label in originals for n in range(20)]
    fresh = lessons_of(rng, 300, 300, words=40)

    campaigns = trained(copies)

    # Every copy vouches for the others, so held out they all look easy.
    assert campaigns.calibrate().samples == {"spam": 500, "ham": 500}
    assert even_log_loss(campaigns, fresh) < even_log_loss(trained(originals), fresh) + 0.15


def test_corrections_alone_leave_the_default_in_force_and_it_is_sane(rng):
    classifier = trained(lessons_of(rng, 300, 300, words=24), sample=False)

    calibration = classifier.calibrate()

    assert (calibration.method, calibration.samples) == ("default", {"spam": 0, "ham": 0})
    assert even_log_loss(classifier, lessons_of(rng, 300, 300, words=24)) < 0.45
