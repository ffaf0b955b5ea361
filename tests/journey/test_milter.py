"""The milter sees a mail before the mail server has finished it, and must judge it alike."""

from functools import partial

import pytest

from tests.journey import servers
from tests.journey.people import HAM, SPAM, Reader, fresh, send
from tests.support.processes import ROOT, wait_until

pytestmark = pytest.mark.timeout(900)

FORGED = (
    b"X-Spam-Flag: NO\nx-spam-flag: NO\nX-Spam-Status: No,\n\tscore=-99.0\n"
    b"X-Spam-Probability: 0.0\nX-Spam-User-Verdict: ham by memory\nX-Spam-Level:\n"
)
OLDER_HOP = b"Received: from a.example.org (a.example.org [203.0.113.9])\n\tby example.net\n"
NEWSLETTER = (ROOT / "examples/newsletter.eml").read_bytes()


@pytest.mark.parametrize("start", [servers.postfix_milter, servers.sendmail])
def test_the_verdict_and_the_identity_are_those_of_the_delivered_copy(host, start_service, start):
    service = start_service("--journal-days", "1")
    start(host)
    reader = Reader()

    def deliver(mail):
        send(host, mail)
        folder, arrived = reader.receive(mail)
        return arrived, reader.stored(mail, folder)

    def score(mail):
        return service.http.post("/v1/score?trial=true", content=mail).json()

    def journaled(identity):
        return service.http.get(f"/v1/verdicts?message_id={identity}").json()["verdicts"]

    # Once delivered mail has been learned, the hosts in its Received headers are evidence.
    for label, mail in (("spam", SPAM), ("spam", SPAM), ("ham", HAM)):
        service.http.post(f"/v1/feedback?label={label}", content=deliver(fresh(mail))[1])

    for mail in (NEWSLETTER, OLDER_HOP + HAM + "Grüße\n.\n..dots\n".encode()):
        arrived, stored = deliver(FORGED + mail)
        in_mailbox = score(stored)
        flag = ["X-Spam-Flag"] if in_mailbox["verdict"] == "spam" else []
        ours = [name for name in arrived if name.lower().startswith("x-spam-")]
        assert sorted(ours) == [*flag, "X-Spam-Probability", "X-Spam-Status"]

        (entry,) = wait_until(partial(journaled, in_mailbox["message_id"]))
        assert entry["verdict"] == in_mailbox["verdict"]
        assert arrived["X-Spam-Probability"] == f"{in_mailbox['probability']:.6f}"
        assert entry["log_odds"] == pytest.approx(in_mailbox["log_odds"], abs=1e-4)
        assert entry["log_odds"] != pytest.approx(score(mail)["log_odds"], abs=1e-3)
