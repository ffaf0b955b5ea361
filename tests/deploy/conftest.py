import shutil
import subprocess
from contextlib import ExitStack

import pytest

from tests.support.compose import Stack
from tests.support.processes import ROOT


@pytest.fixture(scope="session")
def stack(tmp_path_factory):
    """What docker-compose.yml describes, with secrets made in the documented way."""
    folder = tmp_path_factory.mktemp("compose")
    for part in ("compose", "prometheus"):
        shutil.copytree(ROOT / "deploy" / part, folder / "deploy" / part)
    subprocess.run([folder / "deploy/compose/make-secrets"], check=True, capture_output=True)
    with ExitStack() as running:
        yield Stack(folder, running)
