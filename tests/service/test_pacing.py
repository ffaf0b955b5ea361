import itertools
from types import SimpleNamespace

from postprior import pacing


def test_bulk_work_pauses_only_for_verdicts_and_never_for_long(monkeypatch):
    pauses, ticks = [], itertools.count()
    clock = SimpleNamespace(perf_counter=lambda: next(ticks), sleep=pauses.append)
    monkeypatch.setattr(pacing, "time", clock)

    for verdicts in pacing.paced([0, 1, 0, 1000, 0]):
        for _ in range(verdicts):
            pacing.note_verdict()

    assert pauses == [0.0005, 0.0015]
