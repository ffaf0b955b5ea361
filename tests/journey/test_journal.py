"""A postmaster finds a delivered mail by its queue id, and corrects it without the mail."""

import json
import re
import subprocess

import pytest

from tests.journey import servers
from tests.journey.people import SPAM, Reader, fresh, send
from tests.support.processes import POSTPRIOR, environment

pytestmark = pytest.mark.timeout(900)


@pytest.mark.parametrize("start", [servers.postfix_milter, servers.postfix_content_filter])
def test_a_junked_mail_is_found_by_its_queue_id_and_corrected_by_id(host, service, start):
    def postprior(*words):
        command = [POSTPRIOR, *words, "--url", service.url, "--json"]
        return json.loads(subprocess.check_output(command, env=environment()))

    postprior("settings", "set", "--journal-days", "7")
    start(host)
    reader, before, mail = Reader(), service.model()["messages"], fresh(SPAM)
    send(host, mail)
    assert reader.receive(mail)[0] == "Junk"
    (queue_id,) = re.findall(r"(\w+): client=", host.path("/var/log/postfix.log").read_text())

    (found,) = postprior("verdicts", "list", "--queue-id", queue_id)["verdicts"]
    assert found["verdict"] == "spam"
    assert found["header_message_id"].encode() in mail
    assert postprior("verdicts", "show", queue_id)["explanation"]["tokens"]

    report = {"message_id": found["message_id"]}
    assert service.http.post("/v1/feedback?label=ham", json=report).json()["learned"] == 1
    assert service.model()["messages"] == before | {"ham": before["ham"] + 1}
    assert service.http.get("/v1/quality").json()["reported"]["false_positives"] == 1

    again = fresh(SPAM)
    send(host, again)
    reader.receive(again)
    assert postprior("verdicts", "list")["verdicts"][0]["log_odds"] < found["log_odds"]
