"""In shadow mode, the mail keeps what another filter wrote and gains one header."""

from functools import partial

import pytest

from tests.journey import servers
from tests.journey.people import SPAM, Reader, fresh, send

pytestmark = pytest.mark.timeout(900)


@pytest.mark.parametrize(
    "start", [servers.postfix_milter, partial(servers.exim, recipe="exim-shadow")]
)
def test_spam_is_only_noted(host, start_service, start):
    start_service("--shadow", "--reject-threshold", "0.9")
    start(host)
    reader, mail = Reader(), fresh(SPAM)

    send(host, b"X-Spam-Status: No, score=1.0\nX-Postprior-Shadow: forged\n" + mail)
    folder, arrived = reader.receive(mail)

    assert folder == "INBOX"
    assert [name for name in arrived if name.startswith("X-Spam")] == ["X-Spam-Status"]
    assert arrived["X-Spam-Status"] == "No, score=1.0"
    (noted,) = arrived.get_all("X-Postprior-Shadow")
    assert noted.startswith("verdict=spam ")
