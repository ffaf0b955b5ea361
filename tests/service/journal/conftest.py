import pytest

from tests.support.samples import batch_of, rows


@pytest.fixture
def new_journal(new_filter):
    """Opens a trained filter with the journal on."""

    def make(place=None, **settings):
        spam_filter = new_filter(place, **({"journal_days": 7} | settings))
        spam_filter.teacher.learn(batch_of(rows(60, 60), id="first"))
        spam_filter.calibrator.calibrate()
        return spam_filter

    return make


@pytest.fixture
def journaled(new_journal):
    return new_journal()
