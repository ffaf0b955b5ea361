"""The manual's walk-through, on a host whose Postfix and Dovecot are running and hold mail."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from numba.core.caching import UserProvidedCacheLocator

from tests.journey import servers
from tests.journey.people import HAM, SPAM, Reader, send, settle
from tests.support.processes import POSTPRIOR, ROOT

pytestmark = pytest.mark.timeout(900)

_URL = "http://127.0.0.1:8025"


def fill_mailbox():
    reader = Reader()
    reader.create("Junk")
    with (ROOT / "examples/training.csv").open() as rows:
        for number, row in enumerate(csv.DictReader(rows)):
            mail = f"Message-ID: <{number}@example.net>\nSubject: {row['subject']}\n\n{row['text']}"
            reader.put(mail.encode(), "Junk" if row["label"] == "spam" else "INBOX")


def share_compiled_kernels(host):
    """Saves the minute that the service's first start would take."""
    for file in (ROOT / "model").rglob("*.nb[ic]"):
        folder = UserProvidedCacheLocator.get_suitable_cache_subpath(file.parent)
        host.path(f"/var/cache/postprior/{folder}").mkdir(exist_ok=True)
        shutil.copy(file, host.path(f"/var/cache/postprior/{folder}"))


@pytest.mark.usefixtures("trained_store")  # Making it compiles the kernels.
def test_it_ends_in_filtered_mail(machine):
    servers.dovecot_without_recipe(machine)
    machine.run("systemctl", "restart", "dovecot")
    servers.postfix_without_recipe(machine)
    fill_mailbox()
    share_compiled_kernels(machine)

    commands = Path(__file__).with_name("walk-through.sh").read_text()
    on_path = f"PATH={Path(POSTPRIOR).parent}:$PATH"
    machine.run("bash", "-e", "-o", "pipefail", "-c", f"{on_path}\n{commands}")

    def postprior(words):
        return json.loads(machine.run("sh", "-c", f'"$0" {words} --json || true', POSTPRIOR))

    reader = Reader()
    for mail, folder in ((SPAM, "Junk"), (HAM, "INBOX")):
        send(machine, mail)
        assert reader.receive(mail)[0] == folder
    reader.move(SPAM, "Junk", "INBOX")
    settle(machine)

    settings = postprior(f"settings show --url {_URL}")
    assert settings.items() >= {"journal_days": 14, "self_learn": True, "auto_prior": True}.items()
    user = postprior(f"users show you@example.com --url {_URL}")
    assert [report["label"] for report in user["reports"]] == ["ham"]
    assert [entry["user"] for entry in user["verdicts"]] == ["you@example.com"] * 2

    findings = postprior("doctor")["findings"]
    assert {"http", "spamd", "milter", "dovecot"} < {each["check"] for each in findings}
    # This machine's files are in memory.
    assert [each["check"] for each in findings if each["fix"]] == ["store"]
