"""What Dovecot teaches, and when."""

import signal

import pytest

from tests.journey.people import HAM, SPAM, Reader, settle, spooled

pytestmark = pytest.mark.timeout(900)


def history(service, user):
    return service.http.get("/v1/batches", params={"source": user}).json()["batches"]


@pytest.mark.parametrize("host", ["2.3", "2.4"], indirect=True)
def test_out_of_junk_teaches_ham_but_into_trash_teaches_nothing(host, service):
    user = "o'neil&label=spam+$(id)é@example.com"
    reader, before = Reader(user), service.model()["messages"]
    reader.put(SPAM, "Junk")
    reader.put(HAM, "Junk")

    reader.move(SPAM, "Junk", "Trash")
    reader.move(HAM, "Junk", "INBOX")
    settle(host)

    assert service.model()["messages"] == before | {"ham": before["ham"] + 1}
    assert [batch["kind"] for batch in history(service, user)] == ["correction"]


def test_moves_during_an_outage_return_and_are_taught_later_in_order(host, service):
    reader, before = Reader(), service.model()["messages"]
    reader.put(HAM, "INBOX")
    reader.put(SPAM, "INBOX")

    # First it hangs, with its port open; then it is gone.
    service.signal_all(signal.SIGSTOP)
    reader.move(HAM, "INBOX", "Junk")
    service.signal_all(signal.SIGKILL)
    service.kill()
    reader.move(HAM, "Junk", "INBOX")
    reader.move(SPAM, "INBOX", "Junk")
    assert len(spooled(host)) == 3

    service.start()
    settle(host)

    assert service.model()["messages"] == {label: n + 1 for label, n in before.items()}
    assert len(history(service, "you@example.com")) == 3
