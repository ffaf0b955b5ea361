"""The history of batches: paging through it, and keeping it bounded."""

from collections.abc import Iterator

from postprior.errors import NotFound
from postprior.ledger.batches import BatchRecord, batch_id_of, batch_key, members_key
from postprior.ledger.claims import microseconds, seconds_of, time_prefix
from postprior.ledger.draft import Draft
from postprior.schema.state import HORIZON
from postprior.store.protocol import Index, Store

HISTORY_DAYS = 30
MAX_HISTORY = 1_000_000

_PAGE = 200


def unknown_batch() -> NotFound:
    return NotFound(f"there is no batch with this id; history keeps {HISTORY_DAYS} days")


def newest_first(store: Store, below: bytes | None = None) -> Iterator[BatchRecord]:
    """Every batch in history, or every one before the index entry `below`."""
    while entries := store.index_entries(Index.HISTORY, _PAGE, below=below, newest=True):
        rows = store.read([batch_key(batch_id_of(entry)) for entry in entries])[1]
        yield from (BatchRecord.unpack(row) for row in rows if row)
        below = entries[-1]


def horizon(draft: Draft, now: float) -> float:
    """The time before which a batch's id may no longer be known."""
    (pruned,) = draft.read([HORIZON])
    return max(now - HISTORY_DAYS * 86_400, float(pruned or 0))


def prune(draft: Draft, store: Store, now: float) -> int:
    """Drop a page of the batches past history's bounds. Their claims stay, for good."""
    oldest = time_prefix(microseconds(horizon(draft, now)))
    excess = max(store.count(Index.HISTORY, below=oldest), store.count(Index.HISTORY) - MAX_HISTORY)
    entries = store.index_entries(Index.HISTORY, min(excess, _PAGE)) if excess > 0 else []
    keys = [key(batch_id_of(entry)) for entry in entries for key in (batch_key, members_key)]
    draft.read(keys)
    for key in keys:
        draft.write(key, None)
    draft.frees_memory = True
    if entries:
        (before,) = draft.read([HORIZON])
        draft.write(HORIZON, repr(max(seconds_of(entries[-1]), float(before or 0))).encode())
    return len(entries)
