import csv
import subprocess
import sys

import pytest

from tests.support.processes import ROOT, Redis, Server, environment
from tests.support.samples import rows


@pytest.fixture
def store(tmp_path):
    with Redis(tmp_path / "redis") as redis:
        yield redis


@pytest.fixture
def server(tmp_path, store):
    with Server(tmp_path, store.url) as server:
        server.http.post("/v1/batches", json={"messages": rows(30, 30)}).raise_for_status()
        yield server


def run_locust(server, folder, *arguments):
    """The finished process, and the number of requests and of failures by name."""
    command = [sys.executable, "-m", "locust", "-f", ROOT / "load_tests/locustfile.py"]
    flags = ["--host", server.url, "--users", "8", "--run-time", "4", "--csv", folder / "run"]
    done = subprocess.run(
        [*command, *flags, *arguments],
        cwd=folder,
        env=environment(),
        capture_output=True,
        text=True,
        timeout=200,
    )
    with (folder / "run_stats.csv").open() as file:
        counts = {
            row["Name"]: (int(row["Request Count"]), int(row["Failure Count"]))
            for row in csv.DictReader(file)
        }
    return done, counts


def test_a_healthy_service_passes_and_sees_the_load(server, tmp_path):
    done, counts = run_locust(server, tmp_path)

    assert done.returncode == 0, done.stderr
    assert counts["Aggregated"][1] == 0
    assert server.metric("postprior_requests_total", operation="score") >= counts["score"][0] > 0
    assert server.metric("postprior_messages_learned_total", kind="correction") > 0
    assert server.metric("postprior_batches_undone_total") > 0
    assert server.http.get("/v1/prior").json()["source"] == "operator"


def test_failed_writes_fail_the_run_although_scoring_works(server, store, tmp_path):
    store.kill()

    done, counts = run_locust(server, tmp_path)

    assert done.returncode == 1
    assert counts["feedback"][1] > 0
    assert counts["score"][0] > 0 == counts["score"][1]


def test_a_run_that_leaves_requests_out_fails(server, tmp_path):
    done, counts = run_locust(server, tmp_path, "MailServer")

    assert done.returncode == 1
    assert counts["Aggregated"][1] == 0
    assert "never requested: estimate, feedback" in done.stderr
