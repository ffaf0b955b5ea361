"""The examples do what their README says."""

from pathlib import Path

import pytest

from postprior_model import Classifier
from tests.support.sources import read

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.fixture
def classifier():
    classifier = Classifier()
    for item in read(EXAMPLES / "training.csv"):
        classifier.learn(item.message(), item.label)
    assert classifier.messages == {"spam": 60, "ham": 60}
    return classifier


@pytest.mark.parametrize("label", ["spam", "ham"])
def test_the_clear_cases_get_their_verdicts(classifier, label):
    assert classifier.score((EXAMPLES / f"{label}.eml").read_bytes()).verdict == label


def test_one_correction_turns_the_newsletter(classifier):
    newsletter = (EXAMPLES / "newsletter.eml").read_bytes()
    assert classifier.score(newsletter).verdict != "ham"
    classifier.learn(newsletter, "ham", sample=False)
    assert classifier.score(newsletter).verdict == "ham"


def test_the_traffic_is_estimated_near_its_tenth_of_spam(classifier):
    traffic = read(EXAMPLES / "traffic.jsonl", labelled=False)
    estimate = classifier.estimate_prior(item.message() for item in traffic)
    assert estimate.estimate == pytest.approx(0.1, abs=0.03)
