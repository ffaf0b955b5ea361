import pytest

from tests.support.mail_clients import MailService


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """Trained and shared: a test that teaches it uses messages and users of its own."""
    with MailService(tmp_path_factory.mktemp("compat"), "--spamd-allow-tell") as server:
        server.train()
        yield server
