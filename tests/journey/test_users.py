"""Two mailboxes disagree about one sender, and each gets its way."""

import pytest

from tests.journey import servers
from tests.journey.mail_host import OUTSIDE_ADDRESS
from tests.journey.people import Reader, fresh, send, settle
from tests.support.processes import ROOT

pytestmark = pytest.mark.timeout(900)

NEWSLETTER = (ROOT / "examples/newsletter.eml").read_bytes()
RECEIVED = f"Received: from example.net (unknown [{OUTSIDE_ADDRESS}])\n".encode()
TOKEN = "a$b`c"


@pytest.mark.parametrize("host", ["2.3", "2.4"], indirect=True)
def test_one_mail_for_several_people_goes_where_each_wants_it(host, start_service):
    service = start_service("--find-users", "--admin-token", TOKEN)
    service.http.headers["Authorization"] = f"Bearer {TOKEN}"
    host.append("/etc/default/postprior-feedback", f"POSTPRIOR_TOKEN='{TOKEN}'\n")
    host.run("systemctl", "restart", "postprior-feedback")
    servers.postfix_milter(host)
    readers = ann, bob, _ = [Reader(f"{name}@example.com") for name in ("ann", "bob", "cy")]

    def issue():
        mail = fresh(NEWSLETTER)
        send(host, mail, to="ann@example.com,bob@example.com,cy@example.com")
        arrived = [reader.receive(mail) for reader in readers]
        return mail, [(folder, copy["X-Spam-User-Verdict"]) for folder, copy in arrived]

    first, places = issue()
    assert places == [("Junk", None)] * 3

    # Both take it out of Junk to read it, and Bob puts it back.
    ann.move(first, "Junk", "INBOX")
    bob.move(first, "Junk", "INBOX")
    bob.move(first, "INBOX", "Junk")
    settle(host)

    wishes = [("INBOX", "ham by memory"), ("Junk", "spam by memory")]
    assert issue()[1] == [*wishes, ("Junk", None)]

    # Now the shared verdict is on Ann's side.
    service.http.post("/v1/feedback?label=ham", content=first).raise_for_status()
    assert issue()[1] == [*wishes, ("INBOX", None)]
    assert service.metric("postprior_verdicts_total") == 3

    # For one recipient, the milter has her verdict already.
    alone = fresh(NEWSLETTER)
    send(host, alone, to="bob@example.com")
    folder, copy = bob.receive(alone)
    assert (folder, copy["X-Spam-Flag"]) == ("Junk", "YES")
    assert "POSTPRIOR_MEMORY" in copy["X-Spam-Status"]

    def deliver_directly(reader, name, headers):
        mail = RECEIVED + fresh(NEWSLETTER)
        host.run("/usr/lib/dovecot/dovecot-lda", "-d", f"{name}@example.com", input=headers + mail)
        return reader.receive(mail)[0]

    # Mail that Postprior has not marked, as in shadow mode, is left alone.
    assert deliver_directly(bob, "bob", b"") == "INBOX"

    # If Postprior stops between the milter and the delivery, the headers decide.
    marked = b"X-Spam-Flag: YES\nX-Spam-Probability: 0.99\n"
    assert deliver_directly(ann, "ann", marked) == "INBOX"
    service.stop()
    assert deliver_directly(ann, "ann", marked) == "Junk"
