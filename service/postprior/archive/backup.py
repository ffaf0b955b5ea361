"""Writes the model as it is at one version, while writes go on."""

from collections.abc import Iterator
from typing import IO

from postprior.archive import file as backup_file
from postprior.archive.file import KEPT_STATE, SECTIONS, Head, Rows
from postprior.errors import Busy, StoreDamaged
from postprior.ledger.snapshot import Snapshot
from postprior.replica.replica import Replica
from postprior.store.protocol import Gap

_TRIES = 3


def back_up(replica: Replica, file: IO[bytes], now: float) -> Head:
    for _ in range(_TRIES):
        replica.catch_up()
        view = replica.view
        snapshot = Snapshot(replica.store, view.progress.position)
        file.seek(0)
        file.truncate()
        try:
            rows = zip(KEPT_STATE, snapshot.read(KEPT_STATE), strict=True)
            head = Head(
                made_at=now,
                version=view.progress.version,
                changes=view.progress.changes,
                fed_at=view.progress.fed_at,
                messages=dict(view.counts.messages.items()),
                checksum=view.counts.checksum,
                state={key.decode(): row.decode() for (_, key), row in rows if row},
            )
            backup_file.write(file, head, _pages(snapshot))
        except Gap:
            continue
        return head
    raise Busy("the log moves too fast for a backup to keep up; try again")


def _pages(snapshot: Snapshot) -> Iterator[tuple[str, Rows]]:
    for section, spaces in SECTIONS.items():
        for page in snapshot.pages(*spaces):
            if section == "ledger" and any(tokens is None for _, _, tokens in page):
                raise StoreDamaged("the ledger has lost a message's tokens; restore a backup")
            yield section, page
