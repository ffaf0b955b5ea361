"""Adds another site's lessons to this model."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

from postprior.archive.backup import audit_backup
from postprior.archive.file import Backup, Rows
from postprior.errors import Incompatible
from postprior.filter import Filter
from postprior.ledger import edits
from postprior.ledger.batches import BatchRecord, new_batch_id
from postprior.ledger.claims import Claims, unpack_claims, winner, with_claim
from postprior.ledger.draft import Draft
from postprior.replica.view import ModelView
from postprior.schema.state import ModelRecord
from postprior_model.counts import unpack_tokens


@dataclass(frozen=True, slots=True)
class Merged:
    """Counted as for a batch. Undoing everything from `source` takes the merge back."""

    source: str
    version: int
    learned: int = 0
    relabelled: int = 0
    unchanged: int = 0
    overruled: int = 0


def merge(
    spam_filter: Filter, backup: Backup, *, source: str | None = None, token: str | None = None
) -> Merged:
    """Each message brings its claims, with their rank and time, so a shared one counts once and
    the best claim from either site decides. A merge that was cut short is simply run again."""
    theirs = backup.record
    source = source or f"merge:{theirs.id}"

    def plan(page: Rows, draft: Draft, view: ModelView) -> Counter[str]:
        _check_match(view.state.record, theirs)
        serial, now = edits.new_serial(), spam_filter.clock()
        effects = _adopt(draft, page, serial)
        if draft:
            record = BatchRecord(
                id=new_batch_id(),
                serial=serial.hex(),
                received_at=now,
                at=now,
                kind="sample",
                source=source,
                token=token,
            )
            edits.record_batch(
                draft, record, (row[0] for row in page), effects, view.progress.version
            )
        return edits.receipt_counts(effects)

    _check_match(spam_filter.view.state.record, theirs)
    audit_backup(backup)
    counts: Counter[str] = Counter()
    for section, page in backup.pages():
        if section == "ledger":
            counts += spam_filter.replica.write(partial(plan, page))[0]
    del counts["forgotten"]
    spam_filter.teacher.expire()
    spam_filter.calibrator.calibrate()
    return Merged(source, spam_filter.view.progress.version, **counts)


def _check_match(ours: ModelRecord, theirs: ModelRecord) -> None:
    def made_with(record: ModelRecord) -> dict[str, object]:
        return {**record.options.model_dump(), "identity_version": record.identity_version}

    for name, value in made_with(theirs).items():
        if value != made_with(ours)[name]:
            raise Incompatible(
                f"the backup was made with {name} {value} and this model with "
                f"{made_with(ours)[name]}, so their counts cannot be added"
            )


def _adopt(draft: Draft, page: Rows, serial: bytes) -> edits.Effects:
    ledger = draft.claims(identity for identity, _, _ in page)
    effects: edits.Effects = Counter()
    for identity, packed, tokens in page:
        old = new = ledger[identity]
        theirs = unpack_claims(packed)
        for claim in _best_of_each_kind(theirs):
            if not any((c.label, c.kind, c.at) == (claim.label, claim.kind, claim.at) for c in new):
                new = with_claim(new, claim._replace(batch=serial))
        if new != old:
            draft.set_claims(identity, new, None if old else unpack_tokens(tokens or b""))
        effects[edits.effect_of(old, new, winner(theirs).label)] += 1
    return effects


def _best_of_each_kind(claims: Claims) -> Claims:
    kinds = dict.fromkeys(claim.kind for claim in claims)
    return tuple(winner(tuple(c for c in claims if c.kind == kind)) for kind in kinds)
