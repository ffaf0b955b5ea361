import shutil
import subprocess

import pytest

from tests.journey import servers
from tests.journey.mail_host import mail_host
from tests.support.processes import POSTPRIOR, ROOT, Server, environment


@pytest.fixture(scope="session")
def trained_store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    training = [POSTPRIOR, "train", ROOT / "examples/training.csv"]
    subprocess.run([*training, "--store", folder / "model.sqlite"], check=True, env=environment())
    return folder


@pytest.fixture
def host(tmp_path):
    """A new machine on which Dovecot runs."""
    with mail_host(tmp_path / "host") as booted:
        servers.dovecot(booted)
        yield booted


@pytest.fixture
def service(host, trained_store, tmp_path):
    """A trained filter, on the ports that the recipes name."""
    store = shutil.copytree(trained_store, tmp_path / "store") / "model.sqlite"
    with Server(tmp_path, store, "--spamd-port", 7830, port=8025) as server:
        yield server
