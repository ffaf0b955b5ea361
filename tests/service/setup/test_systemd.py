"""What `serve` tells systemd, and how it stands up to systemd's own tools."""

import secrets
import socket
import subprocess

import pytest

from tests.support.processes import Server, program

pytestmark = pytest.mark.system


def test_readiness_is_reported_when_true_and_old_sockets_outlast_a_clean_up(tmp_path_factory):
    folder, temporary = tmp_path_factory.mktemp("notify"), tmp_path_factory.mktemp("t")
    name = secrets.token_hex(8)
    variables = {"NOTIFY_SOCKET": f"@{name}", "TMPDIR": str(temporary)}
    server = Server(folder, folder / "model.sqlite", "--workers", 2, env=variables)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"\0{name}")
        manager.settimeout(240)
        with server.start(wait=False):
            assert manager.recv(100) == b"READY=1"
            assert server.http.get("/readyz").status_code == 200

            (own,) = temporary.glob("postprior-*")
            ours, stray = own / "backup", temporary / "stray"
            for file in (ours, stray):
                file.touch()
            (folder / "clean.conf").write_text(f"e {temporary} - - - 0\n")
            cleaning = [program("systemd-tmpfiles"), "--clean", folder / "clean.conf"]
            subprocess.run(cleaning, check=True)
            assert (ours.exists(), stray.exists()) == (True, False)

            assert server.stop() == 0
            assert manager.recv(100) == b"STOPPING=1"
