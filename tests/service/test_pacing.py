import threading

import pytest

from postprior import pacing
from tests.support.processes import wait_until


@pytest.fixture
def turns():
    return pacing.Turns()


def start(job):
    thread = threading.Thread(target=job, daemon=True)
    thread.start()
    return thread


def test_bulk_work_waits_for_a_verdict_and_goes_on_after_it(turns, monkeypatch):
    monkeypatch.setattr(pacing, "_MAX_PAUSE_SECONDS", 1000)
    done = []

    def work():
        for item in turns.paced("abc"):
            done.append(item)
            if item == "a":
                turns.hold()

    worker = start(work)
    wait_until(lambda: turns._waiting)
    assert done == ["a"]
    turns.release()
    worker.join()

    assert done == ["a", "b", "c"]


def test_a_client_that_sends_nothing_holds_bulk_work_up_once(turns):
    turns.hold()

    assert sum(turns.paced(range(1000))) == 499_500
    assert len(turns._waiting) == 1


def test_verdicts_without_end_do_not_starve_bulk_work(turns):
    done = []
    turns.hold()

    worker = start(lambda: done.extend(turns.paced(range(50))))
    while worker.is_alive():
        turns.release()
        turns.hold()

    assert done == list(range(50))


def test_a_failed_verdict_gives_the_turn_back():
    with pytest.raises(ZeroDivisionError):
        pacing.ahead_of_bulk(lambda: 1 / 0)

    assert not pacing._TURNS._held
