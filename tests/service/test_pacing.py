import itertools
import json
from types import SimpleNamespace

from postprior import pacing
from postprior.api import bodies
from postprior.api.routes.learning import BatchIn
from postprior.workers import INLINE_BYTES
from tests.support.samples import rows


def test_bulk_work_pauses_only_for_verdicts_and_never_for_long(monkeypatch):
    pauses, ticks = [], itertools.count()
    clock = SimpleNamespace(perf_counter=lambda: next(ticks), sleep=pauses.append)
    monkeypatch.setattr(pacing, "time", clock)
    monkeypatch.setattr(pacing, "_latest_verdict", pacing._latest_verdict)  # Put back afterwards.

    for verdicts in pacing.paced([0, 1, 0, 1000, 0]):
        for _ in range(verdicts):
            pacing.note_verdict()

    assert pauses == [0.0005, 0.0015]


def test_a_large_body_parses_the_same_while_verdicts_are_in_demand(monkeypatch):
    body = json.dumps({"messages": rows(1000, 0, clarity=0.9), "source": "日本"}).encode()
    assert len(body) > INLINE_BYTES
    parsed = []

    for demand in (False, True):
        monkeypatch.setattr(bodies, "in_demand", lambda demand=demand: demand)
        parsed.append(bodies.parse_json(body, BatchIn))

    assert parsed[0] == parsed[1]
