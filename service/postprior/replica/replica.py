"""Keeps one process's model in step with the store's log."""

import logging
import random
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from postprior.errors import Busy, Invalid, StoreEmptied, Unavailable
from postprior.ledger.draft import Draft
from postprior.ledger.update import Update
from postprior.replica import tables
from postprior.replica.backlog import Backlog
from postprior.replica.view import View
from postprior.state import RECORD, SCORING, ModelRecord, Scoring
from postprior.store.protocol import ORIGIN, Change, Gap, Link, Stale, Store
from postprior_model.counts import Delta
from postprior_model.signals import check_room

log = logging.getLogger(__name__)
Result = TypeVar("Result")

_WRITE_TRIES = 40


class Replica:
    """One thread at a time moves `view` forward. Scoring waits for none of that.

    A view's counts share their memory with the next view's. So read them under `reading`, which
    is only ever held for a moment, or under `frozen`, which keeps the next view from coming.
    """

    def __init__(self, store: Store) -> None:
        self.store = store
        self.reading = threading.Lock()
        self.frozen = threading.RLock()
        self.backlog = Backlog()
        self.head = ORIGIN
        """The store's head when last seen."""
        self.synced_monotonic = time.monotonic()
        self.reloads = 0
        self._view: View | None = None

    @property
    def view(self) -> View:
        if self._view is None:
            raise Unavailable("the model is still loading")
        return self._view

    def create(self, record: ModelRecord, scoring: Scoring) -> None:
        """Put a new model in the store, unless another replica has just done so."""
        rows = {RECORD: record.pack(), SCORING: scoring.pack()}
        first = Update(Delta.of(()), 0, {}, dict.fromkeys(rows))
        with suppress(Stale):
            self.store.commit(Change(ORIGIN, {RECORD: None}, rows, payload=first.pack()))

    def load(self) -> None:
        with self.frozen:
            view, unfolded = tables.load(self.store)
            self._publish(view)
            self.synced_monotonic = time.monotonic()
            self.backlog = Backlog(unfolded)
            self.head = view.progress.link

    def _reload(self) -> None:
        """Start again from the store, unless it has lost the model."""
        ours = self.view.state
        (row,) = self.store.read([RECORD])[1]
        found = None if row is None else ModelRecord.unpack(row)
        if not self.view.progress.version:
            self.create(ours.record, ours.scoring)  # There is nothing to lose.
        elif not (found and (found.id == ours.record.id or found.restored)):
            raise StoreEmptied(
                "the store no longer holds this model; this replica scores from memory and "
                "learns nothing until `postprior restore` puts a backup there"
            )
        self.load()
        self.reloads += 1
        log.warning("reloaded the model", extra={"version": self.view.progress.version})

    def _publish(self, view: View) -> None:
        view.model.prepare()
        with self.reading:
            self._view = view

    def _apply(self, updates: Sequence[tuple[Link, Update, int]]) -> None:
        view = self.view
        progress, state = view.progress, view.state
        for link, update, _ in updates:
            progress, state = progress.after(link, update), state.after(update)
        deltas = [update.delta for _, update, _ in updates if update.delta]
        counts = view.counts
        if deltas:
            counts = counts.plus(deltas[0] if len(deltas) == 1 else Delta.sum(deltas))
        self._publish(View(progress, state, counts))
        counts.settle()
        self.backlog.extend((link.position, size) for link, _, size in updates)

    def catch_up(self, until: Link | None = None) -> None:
        """Apply the log up to its present head, or no further than `until`."""
        with self.frozen:
            goal, asked = until, time.monotonic()
            while goal is None or self.view.progress.link.position < goal.position:
                try:
                    self.head, entries = self.store.follow(self.view.progress.link)
                    goal = min(goal or self.head, self.head)
                    updates = [
                        (link, Update.unpack(payload), len(payload))
                        for link, payload in entries
                        if link.position <= goal.position
                    ]
                    if any(RECORD in update.state for _, update, _ in updates):
                        raise Gap
                    if updates:
                        self._apply(updates)
                except (Gap, ValueError):
                    # ValueError: the entry does not fit these tables. A load says which is wrong.
                    self._reload()
                    return
            if until is None:
                self.synced_monotonic = asked

    def write(self, plan: Callable[[Draft, View], Result]) -> tuple[Result, int]:
        """Commit what `plan` drafts, planning again whenever another writer got there first.

        Returns the plan's result and the version that holds it, which is in force here by then.
        """
        for attempt in range(_WRITE_TRIES):
            view, draft = self.view, Draft(self.store)
            draft.assume(RECORD, view.state.rows[RECORD])
            try:
                result = plan(draft, view)
                if not draft:
                    self.catch_up()
                    return result, self.view.progress.version
                change, update = draft.seal(view.progress.link)
                self._check_room(update)
                link = self.store.commit(change)
            except Stale:
                time.sleep(random.uniform(0, 0.002 * attempt))
                self.catch_up()
                continue
            with self.frozen:
                if self.view is view and link.position == view.progress.link.position + 1:
                    # Nothing came between, so the entry need not be read back.
                    with suppress(ValueError):
                        self._apply([(link, update, len(change.payload or b""))])
                self.catch_up(link)
            return result, link.position if update.moves_version else self.view.progress.version
        raise Busy("other writers keep changing the same messages; try again")

    def _check_room(self, update: Update) -> None:
        if update.fed_at is None:
            return
        try:
            check_room(self.view.counts, update.delta)
        except ValueError as error:
            raise Invalid(str(error), "signals") from error
