"""A filter that is a server, and keeps its model in a Redis of its own."""

import os
import pwd
import signal
import socket
import subprocess
from collections.abc import Sequence
from contextlib import suppress

import psutil

from load_tests.harness import meters
from load_tests.harness.wire import HOST
from load_tests.peers.peer import Peer, PeerError, installed
from tests.support.processes import Redis, wait_until

_START_SECONDS = 600  # rspamd compiles its table of top-level domains at every start.


class Daemon(Peer):
    def _start_services(self) -> dict[str, object]:
        """Start Redis and a resolver that never answers; give values for a configuration."""
        self.redis = self._stack.enter_context(Redis(self.folder / "redis"))
        resolver = self._stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        resolver.bind((HOST, 0))
        return {"dir": self.folder, "redis": self.redis.port, "dns": resolver.getsockname()[1]}

    def _spawn(self, command: Sequence[str], port: int) -> None:
        """Run the server, as `nobody` if we are root, and wait until it listens."""
        account = {}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (self.folder, *self.folder.rglob("*")):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        log, home = self.folder / "server.log", str(self.folder)
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                [installed(command[0]), *command[1:]],
                cwd=home,
                env={"PATH": os.defpath, "HOME": home, "TMPDIR": home, "TZ": "UTC"},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=0,
                **account,
            )
        self._stack.callback(self._stop)
        wait_until(lambda: self._process.poll() is not None or _listens(port), _START_SECONDS)
        if self._process.poll() is not None:
            raise PeerError(f"{self.name} did not start:\n{log.read_text(errors='replace')}")

    def _stop(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def _pids(self) -> list[int]:
        workers = psutil.Process(self._process.pid).children(recursive=True)
        return [self._process.pid, *(worker.pid for worker in workers)]

    def cpu_seconds(self) -> float:
        return meters.cpu_seconds([*self._pids(), self.redis.process.pid])

    def memory_bytes(self) -> int:
        return meters.memory_bytes(self._pids())

    def store_bytes(self) -> int:
        return self.redis.client.info("memory")["used_memory"]


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
