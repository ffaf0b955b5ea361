"""Finds the one Redis server that holds a model: directly, through Sentinel, or in a Cluster."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.cluster import ClusterNode, RedisCluster
from redis.connection import parse_url
from redis.exceptions import RedisClusterException
from redis.retry import Retry

from postprior.errors import Incompatible, StoreUnavailable
from postprior.store.options import StoreOptions

SCHEMES = (
    "redis",
    "rediss",
    "unix",
    "redis+sentinel",
    "rediss+sentinel",
    "redis+cluster",
    "rediss+cluster",
)


class Primary:
    """Lends a client for the server that holds `key`, and looks for it again after a failure.

    All of a model's keys share one hash tag, so one server holds them all. A plain client for it
    lets a script and its WAIT use the same connection in every topology.
    """

    def __init__(self, options: StoreOptions, key: str) -> None:
        self._options, self._key = options, key
        self._lock = threading.Lock()
        self._client: redis.Redis | None = None
        try:
            self._parse(options.store)
        except ValueError as error:
            # The cause may quote a piece of the password.
            raise Incompatible(
                "the Redis URL is malformed; percent-encode any / ? # or @ in its password"
            ) from error

    def _parse(self, url: str) -> None:
        parts = urlsplit(url)
        scheme, _, self._topology = parts.scheme.partition("+")
        if self._topology:
            login, at, hosts = parts.netloc.rpartition("@")
            default_port = 26379 if self._topology == "sentinel" else 6379
            seeds = [urlsplit(f"//{host}") for host in hosts.split(",")]
            self._seeds = [(s.hostname or "localhost", s.port or default_port) for s in seeds]
            path = parts.path
            if self._topology == "sentinel":
                name, _, database = path.strip("/").partition("/")
                if not name:
                    raise Incompatible("a Sentinel URL ends with the name of the primary")
                self._name, path = unquote(name), f"/{database}"
            url = f"{scheme}://{login}{at}localhost{path}?{parts.query}"
        password = self._options.redis_password
        self._settings: dict[str, Any] = {
            "password": password and password.get_secret_value(),
            "socket_timeout": self._options.store_timeout_seconds,
            "socket_connect_timeout": self._options.store_timeout_seconds,
            "protocol": 2,
            # The client would send a write again when only its reply was lost.
            "retry": Retry(NoBackoff(), 0),
            **parse_url(url),  # type: ignore[no-untyped-call]
        }
        self._tls = scheme == "rediss"

    def _connect(self) -> redis.Redis:
        if not self._topology:
            return redis.Redis.from_pool(redis.ConnectionPool(**self._settings))
        located = ("host", "port", "connection_class")
        settings = {k: v for k, v in self._settings.items() if k not in located}
        settings["ssl"] = self._tls
        if self._topology == "sentinel":
            password = self._options.redis_sentinel_password
            login = {
                "username": None,
                "db": 0,
                "password": password and password.get_secret_value(),
            }
            sentinel = redis.Sentinel(self._seeds, sentinel_kwargs=settings | login)
            client: redis.Redis = sentinel.master_for(self._name, **settings)
            return client
        settings.pop("db", None)
        nodes = [ClusterNode(*seed) for seed in self._seeds]  # type: ignore[no-untyped-call]
        with RedisCluster(startup_nodes=nodes, require_full_coverage=False, **settings) as cluster:
            node = cluster.get_node_from_key(self._key)
        return redis.Redis(host=node.host, port=node.port, **settings)

    @contextmanager
    def client(self) -> Iterator[redis.Redis]:
        """Raises `StoreUnavailable` for whatever Redis or the network reports."""
        client = self._client
        try:
            if client is None:
                client = self._connect()
                with self._lock:
                    client = self._client = self._client or client
            yield client
        except (redis.RedisError, RedisClusterException, OSError) as error:
            with self._lock:
                if self._client is client:
                    self._client = None
            # The client adds the command, arguments and all, to some of its messages.
            cause = str(error).rpartition("caused error: ")[2]
            raise StoreUnavailable(f"Redis failed: {cause[:200]}") from error

    def close(self) -> None:
        if self._client is not None:
            self._client.close()
