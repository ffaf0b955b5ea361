"""The store keeps Unix seconds, and the API gives dates."""

from datetime import UTC, datetime, timedelta

from tests.support.samples import rows


def test_every_time_is_a_date_in_utc(api):
    at = (datetime.now(UTC) - timedelta(hours=1)).replace(microsecond=123456)
    batch = {"id": "first", "at": at.isoformat(), "messages": rows(20, 20)}
    api.post("/v1/batches", json=batch).raise_for_status()
    fit = api.post("/v1/calibration").json()
    fed_at = api.get("/v1/model").json()["last_feedback_at"]
    api.put("/v1/prior", json={"spam": 0.1})
    (change,) = api.get("/v1/prior/history").json()["changes"]
    assert api.get("/v1/batches/first").json()["undone_at"] is None
    api.delete("/v1/batches/first")
    record = api.get("/v1/batches/first").json()

    assert record["at"] == f"{at:%Y-%m-%dT%H:%M:%S}.123456Z"
    times = [fed_at, change["at"], record["received_at"], record["undone_at"]]
    for time in times + [fit[name] for name in fit if name.endswith("_at")]:
        assert time.endswith("Z")
        assert abs(datetime.fromisoformat(time) - at) < timedelta(hours=2)
