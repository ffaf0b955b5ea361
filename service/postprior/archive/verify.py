"""Checks the law, that tables and log add up to the ledger, and restores it if asked."""

import logging
from dataclasses import dataclass

from postprior.archive.recount import recounted
from postprior.errors import Busy, StoreDamaged
from postprior.ledger.snapshot import Snapshot
from postprior.replica import tables
from postprior.replica.view import Progress
from postprior.schema.state import RECORD, SCORING, ModelRecord, Scoring
from postprior.schema.update import Update
from postprior.store.protocol import Change, Gap, Space, Stale, Store
from postprior_model.counts import SHARDS, Counts, Delta

log = logging.getLogger(__name__)

_TRIES = 3


@dataclass(frozen=True, slots=True)
class Verified:
    """`ok` says whether the tables agree with the ledger now: at once, or after their repair."""

    ok: bool
    repaired: bool
    wrong_shards: int
    ledger_checksum: str
    tables_checksum: str | None
    """As found; `None` if the tables could not be read."""
    messages: dict[str, int]


def verify(store: Store, *, repair: bool = False) -> Verified:
    """Works on the store alone, so also where no replica can load it. Writes may go on."""
    for _ in range(_TRIES):
        try:
            return _verify(store, repair)
        except (Gap, Stale):
            continue
    raise Busy("the log moves too fast to verify; try again")


def _verify(store: Store, repair: bool) -> Verified:
    found = None
    try:
        view = tables.load(store).view
        found, progress, record = view.counts, view.progress, view.state.rows[RECORD]
    except StoreDamaged:
        head, (record, scoring) = store.read([RECORD, SCORING])
        # How many lessons changed since the last fit is lost; one makes the next refit happen.
        progress = Progress(head, head.number, Scoring.unpack(scoring).fit.changes + 1)

    counts = Counts()
    for page in Snapshot(store, progress.position).pages(Space.CLAIMS, Space.TOKENS):
        counts = recounted(counts, page)
    wrong = [i for i in range(SHARDS) if found is None or found.shard(i) != counts.shard(i)]

    if wrong and repair:
        # A new record makes every replica reload, and voids any fold from their wrong counts.
        old = ModelRecord.unpack(record)
        state = {RECORD: old.model_copy(update={"repairs": old.repairs + 1}).pack()}
        update = Update(Delta.of(()), 0, state, {RECORD: record})
        rows = tables.shard_rows(counts, wrong, progress) | state
        store.commit(
            Change(progress.position, {RECORD: record}, rows, payload=update.pack(), durable=True)
        )
        log.warning("repaired the tables from the ledger", extra={"shards": len(wrong)})
    return Verified(
        ok=repair or not wrong,
        repaired=repair and bool(wrong),
        wrong_shards=len(wrong),
        ledger_checksum=counts.checksum,
        tables_checksum=found.checksum if found else None,
        messages=dict(counts.messages.items()),
    )
