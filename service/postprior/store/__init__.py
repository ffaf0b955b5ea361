"""Where a model is kept: Redis, or an embedded SQLite file."""

from pathlib import Path

from postprior.errors import Incompatible
from postprior.store.options import StoreOptions
from postprior.store.protocol import Store


def open_store(options: StoreOptions) -> Store:
    """The store that the options name. Redis is not contacted until it is used."""
    scheme, is_url, _ = options.store.partition("://")
    if not is_url:
        from postprior.store.sqlite import SqliteStore

        return SqliteStore(Path(options.store).expanduser(), options.store_timeout_seconds)

    from postprior.store.redis import RedisStore
    from postprior.store.redis_primary import SCHEMES

    if scheme.lower() not in SCHEMES:
        known = ", ".join(f"{name}://" for name in SCHEMES)
        raise Incompatible(f"--store takes a file path or a URL that starts with {known}")
    return RedisStore(options)
