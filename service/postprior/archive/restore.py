"""Puts a backup in a store's place: built beside it, then swapped in at once."""

import logging
from contextlib import suppress
from dataclasses import dataclass

from postprior.archive.file import SECTIONS, Backup
from postprior.archive.recount import recounted
from postprior.errors import Busy, Conflict, Unavailable
from postprior.ledger.draft import features_of, index_entries_of
from postprior.replica import tables
from postprior.replica.view import Progress, State
from postprior.schema.state import RECORD, ModelRecord, features_in
from postprior.store.protocol import ORIGIN, Change, Key, LogPosition, Stale, Store
from postprior_model.counts import SHARDS, Counts
from postprior_model.message import Label

log = logging.getLogger(__name__)

_PROMOTE_TRIES = 100

OCCUPIED = "the store already holds a model, and overwriting it was not asked for"


@dataclass(frozen=True, slots=True)
class Restored:
    version: int
    messages: dict[Label, int]
    checksum: str


def restore(store: Store, backup: Backup, *, overwrite: bool, past_version: int = 0) -> Restored:
    """Replace everything in `store`, or nothing.

    The new version lies past the store's, the backup's and `past_version`.
    """
    State.of(backup.state)
    record = ModelRecord(options=backup.record.options, restored=True)
    state = backup.state | {RECORD: record.pack()}
    features = features_in(state)
    _replaceable_head(store, overwrite)

    staged, position = store.staging(), ORIGIN

    def stage(rows: dict[Key, bytes | None]) -> None:
        # Each page follows the last in the staged log, so that a failover cannot drop one unseen.
        nonlocal position
        entries = [entry for key, row in rows.items() for entry in index_entries_of(key, row)]
        features.update(*(features_of(key, row) for key, row in rows.items()))
        position = staged.commit(Change(position, rows=rows, add=entries, payload=b""))

    try:
        position = staged.commit(Change(position, {RECORD: None}, state, payload=b""))
        counts = Counts()
        for section, page in backup.pages():
            spaces = SECTIONS[section]
            stage(
                {(s, key): row for key, *rows in page for s, row in zip(spaces, rows, strict=True)}
            )
            if section == "ledger":
                counts = recounted(counts, page)
        stage({RECORD: record.needing(features).pack()})
        for group in tables.shard_groups():
            stage(dict(tables.shard_rows(counts, group, Progress())))

        for _ in range(_PROMOTE_TRIES):
            old = _replaceable_head(store, overwrite)
            head = LogPosition.at(max(old.number, backup.head.version, past_version, 1) + 1)
            progress = Progress(head, head.number, backup.head.changes, backup.head.fed_at)
            stage({tables.fold_key(shard): progress.pack() for shard in range(SHARDS)})
            with suppress(Stale):
                store.promote(old, head, (tables.fold_key(0), progress.pack()))
                break
        else:
            raise Busy("writes keep arriving; pause them and restore again")
    except Stale:
        raise Conflict(
            "another restore has started on this store, or it failed over; nothing was changed"
        ) from None
    except BaseException:
        with suppress(Unavailable):
            store.staging()  # Frees what was staged.
        raise
    if counts.checksum != backup.head.checksum:
        log.warning("the backed-up tables disagreed with the ledger; the ledger was restored")
    log.info("restored a backup", extra={"version": head.number})
    return Restored(head.number, counts.messages, counts.checksum)


def _replaceable_head(store: Store, overwrite: bool) -> LogPosition:
    head, (record,) = store.read([RECORD])
    if record is not None:
        ModelRecord.unpack(record)  # A later format may hold keys that this release would leave.
    # The first entry only creates the model.
    if head.number > 1 and not overwrite:
        raise Conflict(OCCUPIED)
    return head
