"""Spares replicas from all doing one chore at once. Nothing depends on it to be correct."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from postprior.schema.state import LEASE_PREFIX
from postprior.store.protocol import Change, Space, Stale, Store

_LEASE_SECONDS = 15.0


@contextmanager
def lease(store: Store, chore: str) -> Iterator[bool]:
    """Yields whether this replica got the chore. A dead holder loses it in a few seconds."""
    key, now = (Space.STATE, LEASE_PREFIX + chore.encode()), time.time()
    (held,) = store.read([key])[1]
    ours = f"{now} {secrets.token_hex(4)}".encode()
    granted = False
    if held is None or abs(now - float(held.split()[0])) > _LEASE_SECONDS:
        with suppress(Stale):
            store.commit(Change(expect={key: held}, rows={key: ours}))
            granted = True
    try:
        yield granted
    finally:
        if granted:
            with suppress(Stale):
                store.commit(Change(expect={key: ours}, rows={key: None}))
