"""Removes all that is held of one message. Unlike `forget`, it cannot be undone."""

import logging
from dataclasses import dataclass

from postprior.errors import NotFound
from postprior.filter.journal import Journal
from postprior.journal.entry import identity_term
from postprior.ledger.batches import identities_in
from postprior.ledger.claims import lesson
from postprior.ledger.draft import Draft
from postprior.replica.replica import Replica
from postprior.replica.view import ModelView
from postprior.store.protocol import Key, Space, Store
from postprior_model.message import Label

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Erased:
    """`unlearned` is the label under which it was counted; `verdicts` counts journal entries."""

    message_id: str
    unlearned: Label | None
    claims: int
    verdicts: int
    version: int


def erase_message(replica: Replica, journal: Journal, identity: bytes) -> Erased:
    """Blocks on the store. After a failure, a second time finishes what is left."""
    # The journal first, so that a report by id cannot bring the tokens back into the ledger.
    verdicts = journal.erase([identity_term(identity)], lambda entry: entry.identity == identity)
    batches = _batches_with(replica.store, identity)

    def plan(draft: Draft, _: ModelView) -> tuple[Label | None, int]:
        draft.frees_memory = True
        if claims := draft.claims([identity])[identity]:
            draft.set_claims(identity, ())
        for key, row in zip(batches, draft.read(batches), strict=True):
            if row:
                draft.write(key, b"".join(each for each in identities_in(row) if each != identity))
        return lesson(claims), len(claims)

    (label, claims), version = replica.write(plan, confirm=True)
    # The log holds its tokens until it is trimmed, also those of a lesson that was undone.
    replica.trim_through = replica.view.progress.position.number
    replica.store.overwrite_deleted()
    if not (verdicts or claims or batches):
        raise NotFound("nothing is held of a message with this id")
    log.info("erased a message", extra={"claims": claims, "verdicts": verdicts})
    return Erased(identity.hex(), label, claims, verdicts, version)


def _batches_with(store: Store, identity: bytes) -> list[Key]:
    """The rows that list the message among a batch's members. Claims do not name their ids."""
    found: dict[Key, None] = {}
    for page in store.keys(Space.MEMBERS):
        keys = [(Space.MEMBERS, batch_id) for batch_id in page]
        rows = zip(keys, store.read(keys)[1], strict=True)
        found |= dict.fromkeys(key for key, row in rows if row and identity in row)
    return list(found)
