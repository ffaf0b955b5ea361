"""What a replica shows to Prometheus and writes to its log."""

import json
import re
import subprocess

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.processes import ROOT, Redis, Server, metric, program, wait_until
from tests.support.samples import rows, text


def series(http):
    families = text_string_to_metric_families(http.get("/metrics").text)
    return {(s.name, *sorted(s.labels.items())) for family in families for s in family.samples}


@pytest.mark.system
def test_promtool_accepts_the_metrics_and_the_docs_list_each(api):
    exposed = api.get("/metrics").text
    command = [program("promtool"), "check", "metrics"]
    done = subprocess.run(command, input=exposed, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr

    names = re.findall(r"^# TYPE (\w+)", exposed, re.MULTILINE)
    assert all(name.startswith(("postprior_", "process_")) for name in names)
    manual = (ROOT / "docs/guides/monitoring.md").read_text()
    own = [name.removeprefix("postprior_") for name in names if "process_" not in name]
    assert [name for name in own if f"`{name}`" not in manual] == []


def test_the_counters_follow_what_happens(api):
    def feedback(label, message):
        return api.post(f"/v1/feedback?label={label}", json={"text": message}).json()

    assert metric(api, "postprior_abstaining") == 1
    api.post("/v1/batches", json={"messages": rows(50, 40)})
    api.post("/v1/calibration")
    api.post("/v1/score/batch", json={"messages": rows(3, 2, start=100, clarity=0.9)})
    api.post("/v1/score?explain=true", json={"text": "a trial"})
    api.post("/v1/score", json={})
    feedback("ham", text("spam", 200, clarity=0.9))
    feedback("ham", text("ham", 200, clarity=0.9))
    feedback("spam", text("ham", 0))
    api.delete(f"/v1/batches/{feedback('forget', text('spam', 0))['id']}")

    expected = [
        ("abstaining", {}, 0),
        ("verdicts_total", {"verdict": "spam"}, 3),
        ("verdicts_total", {"verdict": "ham"}, 2),
        ("probability_bucket", {"le": "0.5"}, 2),
        ("probability_count", {}, 5),
        ("requests_total", {"door": "api", "operation": "score", "outcome": "refused"}, 1),
        ("request_duration_seconds_count", {"operation": "learn"}, 5),
        ("messages_learned_total", {"label": "spam", "kind": "sample"}, 50),
        ("messages_learned_total", {"label": "ham", "kind": "correction"}, 2),
        ("messages_relabelled_total", {"label": "spam", "kind": "correction"}, 1),
        ("messages_forgotten_total", {"label": "spam"}, 1),
        ("contradictions_total", {"label": "ham"}, 1),
        ("contradictions_total", {"label": "spam"}, 1),
        ("batches_undone_total", {}, 1),
        ("messages", {"label": "spam"}, 51),
        ("model_version", {}, api.get("/v1/model").json()["version"]),
    ]
    found = [(name, by, metric(api, f"postprior_{name}", **by)) for name, by, _ in expected]
    assert found == expected


def test_every_series_exists_before_the_store_does_and_the_log_is_structured(tmp_path):
    redis = Redis(tmp_path / "redis")
    with Server(tmp_path, redis.url, "--log-level", "debug").start(wait=False) as server:
        wait_until(lambda: "cannot load" in server.log.read_text(), 120)
        first = series(server.http)
        assert server.metric("postprior_ready") == 0

        with redis:
            wait_until(server.is_ready, 240)
            server.http.post("/v1/batches", json={"messages": rows(30, 30), "source": "anyone"})
            server.http.get("/no/such/route")
            traced = {"x-request-id": "queue-4711"}
            server.http.post("/v1/score", content=b"Subject: confidential", headers=traced)
            wait_until(lambda: server.metric("postprior_store_risk", setting="persistence"))
            assert series(server.http) == first
            server.stop()

    lines = [json.loads(line) for line in server.log.read_text().splitlines()]
    assert all({"time", "level", "message"} <= line.keys() for line in lines)
    verdict, request = [line for line in lines if line.get("request_id") == "queue-4711"]
    assert (verdict["message"], request["path"]) == ("verdict", "/v1/score")
    assert "confidential" not in server.log.read_text()
