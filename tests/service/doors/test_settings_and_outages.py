"""Both protocols under other settings, and while the service is untrained, failing or stopping."""

import json
import os
import signal
import subprocess
from contextlib import suppress

import httpx
import pytest

from tests.support.mail_clients import HAM, SPAM, MailService, numbered, receive_all
from tests.support.processes import POSTPRIOR, environment, free_port, wait_until


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    flags = ["--score-token", "look", "--feedback-token", "imap:teach", "--admin-token", "all"]
    flags += ["--reject-threshold", 0.9, "--learn-kind", "sample"]
    with MailService(tmp_path_factory.mktemp("strict"), *flags) as server:
        server.http.headers["Authorization"] = "Bearer all"
        server.train()
        yield server


@pytest.mark.system
def test_the_password_is_a_token_and_labels_can_be_samples(strict):
    mail = numbered(SPAM, "password")

    assert strict.rspamc(mail=mail).returncode == 1
    assert strict.rspamc("-P", "look", mail=mail).returncode == 0
    assert strict.rspamc("-P", "look", "learn_spam", mail=mail).returncode == 1
    assert strict.rspamc("-P", "teach", "learn_spam", mail=mail).returncode == 0

    (batch,) = strict.http.get("/v1/batches?token=imap").json()["batches"]
    assert (batch["kind"], batch["source"], batch["learned"]) == ("sample", "rspamd", 1)


@pytest.mark.system
def test_a_reject_threshold_shows_in_both_protocols(strict):
    def action(mail):
        return json.loads(strict.rspamc("-P", "look", "--json", mail=mail).stdout)["action"]

    assert (action(SPAM), action(HAM)) == ("reject", "no action")
    assert strict.spamc("-y", mail=SPAM).stdout.strip() == b"POSTPRIOR_SPAM,POSTPRIOR_REJECT"


@pytest.mark.system
def test_tell_is_off_unless_allowed_and_spamc_says_so(strict):
    before = strict.model()["checksum"]

    assert strict.spamc("-L", "spam", mail=numbered(HAM, "refused")).returncode != 0

    assert strict.model()["checksum"] == before
    assert "--spamd-allow-tell" in strict.log.read_text()


def test_the_spamd_port_is_not_opened_to_other_machines_by_accident(tmp_path):
    flags = ["--store", tmp_path / "model", "--spamd-port", "0", "--spamd-host", "0.0.0.0"]
    command = [POSTPRIOR, "serve", "--port", "0", *flags]

    done = subprocess.run(command, capture_output=True, env=environment(), timeout=120)

    assert done.returncode == 2
    assert b"--open-role score" in done.stderr


@pytest.mark.system
def test_untrained_it_passes_mail_and_when_stopped_it_answers_what_has_begun(tmp_path):
    with MailService(tmp_path, "--reject-threshold", 0.01) as service:
        marked = service.spamc("-x", mail=SPAM).stdout
        assert marked.startswith(b"X-Spam-Status: No, score=0.0 required=5.0 tests=POSTPRIOR_UNT")
        assert marked.endswith(SPAM)
        assert service.http.post("/checkv2", content=SPAM).json()["action"] == "no action"

        with service.connect() as begun, service.connect() as idle:
            begun.sendall(b"PROCESS SPAMC/1.5\r\nContent-length: %d\r\n\r\n" % len(SPAM))
            assert service.spamc("-K").returncode == 0  # So both above have been accepted.
            service.process.send_signal(signal.SIGTERM)
            assert receive_all(idle) == b""
            begun.sendall(SPAM)
            assert receive_all(begun).endswith(marked)
        assert service.process.wait(60) == 0


@pytest.mark.system
def test_without_a_model_mail_passes_unmarked_and_slow_clients_are_dropped(tmp_path):
    absent = f"redis://127.0.0.1:{free_port()}"
    service = MailService(tmp_path, "--client-timeout-seconds", 3, store=absent)

    def is_up():
        with suppress(httpx.TransportError):
            return service.http.get("/healthz").is_success

    with service.start(wait=False):
        wait_until(is_up, 120)

        passed = service.spamc(mail=SPAM)
        assert (passed.returncode, passed.stdout) == (0, SPAM)
        assert service.spamc("-x", "-c", mail=SPAM).returncode == os.EX_IOERR
        assert service.ask(b"PING SPAMC/1.5\r\n\r\n").startswith(b"SPAMD/1.1 75 EX_TEMPFAIL")
        reply = service.http.post("/checkv2", content=SPAM)
        assert (reply.status_code, list(reply.json())) == (503, ["error"])

        assert b"took over 3 s" in service.ask(b"CHECK SPAMC/1.5\r\n", half_close=False)
        assert service.ask(b"", half_close=False) == b""
