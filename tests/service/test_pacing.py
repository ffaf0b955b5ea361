import asyncio
import threading

import pytest

from postprior import pacing
from tests.support.processes import wait_until


@pytest.fixture
def turns():
    return pacing.Turns()


@pytest.fixture
def endless_patience(monkeypatch):
    monkeypatch.setattr(pacing, "_MAX_PAUSE_SECONDS", 1000)


def start(job):
    thread = threading.Thread(target=job, daemon=True)
    thread.start()
    return thread


async def loop_passes(count):
    for _ in range(count):
        await asyncio.sleep(0)


def test_bulk_work_waits_for_a_verdict_and_goes_on_after_it(turns, endless_patience):
    done = []

    async def answer():
        turns.hold()
        worker = start(lambda: done.extend(turns.paced("abc")))
        wait_until(lambda: turns._waiting)
        assert done == []
        turns.release(answered=True)
        await asyncio.to_thread(worker.join)

    asyncio.run(answer())

    assert done == ["a", "b", "c"]


def test_a_verdict_that_follows_at_once_goes_first_too(turns, endless_patience):
    async def answer_two():
        turns.hold()
        worker = start(turns.pause)
        wait_until(lambda: turns._waiting)
        turns.release(answered=True)
        turns.hold()
        await loop_passes(10)
        assert turns._waiting
        assert worker.is_alive()
        turns.release(answered=True)
        await asyncio.to_thread(worker.join)

    asyncio.run(answer_two())


def test_a_verdict_does_not_wait_for_itself(turns):
    turns.hold()

    turns.pause()

    assert turns._held
    assert not turns._waiting


def test_a_client_that_sends_nothing_holds_bulk_work_up_once(turns):
    done = []
    turns.hold()

    start(lambda: done.extend(turns.paced(range(1000)))).join()

    assert done == list(range(1000))
    assert len(turns._waiting) == 1


def test_verdicts_without_end_do_not_starve_bulk_work(turns):
    done = []

    async def answer_without_end():
        turns.hold()
        worker = start(lambda: done.extend(turns.paced(range(50))))
        while worker.is_alive():
            turns.release(answered=True)
            turns.hold()
            await asyncio.sleep(0)

    asyncio.run(answer_without_end())

    assert done == list(range(50))


def test_bulk_work_on_the_loop_lets_a_run_of_verdicts_pass(turns, endless_patience):
    order = []

    async def verdicts():
        for _ in range(20):
            turns.hold()
            order.append("verdict")
            turns.release(answered=True)
            await asyncio.sleep(0)

    async def bulk():
        await turns.step_aside()
        order.append("bulk")

    async def both():
        await asyncio.gather(bulk(), verdicts())

    asyncio.run(both())

    assert order == ["verdict"] * 20 + ["bulk"]


def test_verdicts_without_end_do_not_starve_bulk_work_on_the_loop(turns):
    async def answer_without_end():
        bulk = asyncio.create_task(turns.step_aside())
        for _ in range(1_000_000):
            if bulk.done():
                return True
            turns.hold()
            await asyncio.sleep(0)
        return False

    assert asyncio.run(answer_without_end())


def test_a_failed_verdict_gives_the_turn_back(turns, monkeypatch):
    monkeypatch.setattr(pacing, "hold", turns.hold)
    monkeypatch.setattr(pacing, "release", turns.release)

    with pytest.raises(ZeroDivisionError):
        pacing.ahead_of_bulk(lambda: 1 / 0)

    assert not turns._held
