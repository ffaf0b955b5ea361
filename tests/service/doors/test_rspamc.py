"""rspamd's protocol, with Debian's rspamc and as Haraka and OpenSMTPD use it."""

import json

import pytest

from tests.support.mail_clients import HAM, SPAM, numbered

pytestmark = pytest.mark.system


@pytest.mark.parametrize("flags", [(), ("-z",)])
@pytest.mark.parametrize(
    ("mail", "action", "symbol"),
    [
        (SPAM, "add header", "POSTPRIOR_SPAM"),
        (HAM, "no action", "POSTPRIOR_HAM"),
        (SPAM + b"more\n" * 100_000, "add header", "POSTPRIOR_SPAM"),
    ],
    ids=["spam", "ham", "large"],
)
def test_check(service, mail, action, symbol, flags):
    result = json.loads(service.rspamc("--json", *flags, mail=mail).stdout)

    assert (result["action"], result["required_score"]) == (action, 5)
    assert result["symbols"][symbol]["score"] == result["score"]
    assert (result["score"] >= 5) == (action == "add header")


def test_both_protocols_give_the_same_points(service):
    points = service.spamc("-c", mail=SPAM).stdout.removesuffix(b"/5.0\n")
    shown = service.rspamc(mail=SPAM).stdout

    assert b"Score: %b0 / 5.00" % points in shown
    assert b"Spam: true" in shown


def test_learning_counts_once_under_the_users_name(service):
    mail, before = numbered(HAM, "learned"), service.model()["messages"]

    for command in ("learn_spam", "learn_spam", "learn_ham"):
        assert service.rspamc("-d", "zoe@example.com", command, mail=mail).returncode == 0

    assert service.model()["messages"] == before | {"ham": before["ham"] + 1}
    batches = service.http.get("/v1/batches?source=zoe@example.com").json()["batches"]
    assert [(b["kind"], b["unchanged"]) for b in batches] == [("correction", n) for n in (0, 1, 0)]
    assert service.http.post("/learnham", content=mail).status_code == 208


def test_an_odd_user_name_is_tidied_and_the_label_kept(service):
    user = {"User": "zoë\t".encode() + b"\xff" + b"x" * 1000}

    service.http.post("/learnspam", content=numbered(SPAM, "odd"), headers=user).raise_for_status()

    (latest,) = service.http.get("/v1/batches?limit=1").json()["batches"]
    assert latest["source"] == "zoë\ufffd" + "x" * 252


def test_stat_and_ping(service):
    service.rspamc(mail=SPAM)
    learned = sum(service.model()["messages"].values())
    scanned = service.metric("postprior_verdicts_total")

    shown = service.rspamc("stat").stdout.decode()

    assert f"Messages learned: {learned}\n" in shown
    assert f"Messages scanned: {scanned:.0f}\n" in shown
    assert service.http.get("/ping").text == "pong\r\n"


def test_a_chunked_body_of_any_type_is_mail_and_gets_our_headers(service):
    chunks = iter([b"x-spam-FLAG: NO\n", SPAM])

    reply = service.http.post("/checkv2", content=chunks, headers={"Content-Type": "a/b+json"})

    milter = reply.json()["milter"]
    assert milter["add_headers"]["X-Spam-Flag"] == "YES"
    assert {"X-Spam-Flag", "x-spam-FLAG"} <= set(milter["remove_headers"])


@pytest.mark.parametrize("header", ["File", "Path", "Shm"])
@pytest.mark.parametrize("path", ["/checkv2", "/learnspam"])
def test_a_named_file_is_never_read(service, tmp_path, path, header):
    file = tmp_path / "spam.eml"
    file.write_bytes(SPAM)

    reply = service.http.post(path, headers={header: str(file)})

    assert (reply.status_code, list(reply.json())) == (422, ["error"])
