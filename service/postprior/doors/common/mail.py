"""The two things that either protocol asks of the filter."""

import re
from collections.abc import Mapping
from functools import partial

from postprior.doors.common.points import Judgement, judge
from postprior.errors import Invalid
from postprior.filter import Filter
from postprior.filter.request import Envelope, ScoreRequest
from postprior.ledger.batches import MAX_SOURCE_LENGTH, Batch, BatchRecord, Labelled
from postprior.ledger.claims import ClaimLabel, Kind
from postprior.service.service import Service

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def envelope_of(headers: Mapping[bytes, bytes]) -> Envelope:
    """From the request headers of rspamd's protocol, which Exim also sends to the spamd port."""
    sender, recipients, queue_id = (
        headers.get(name, b"").decode(errors="replace") for name in (b"from", b"rcpt", b"queue-id")
    )
    recipients = recipients or headers.get(b"deliver-to", b"").decode(errors="replace")
    addresses = filter(None, (each.strip("<> ") for each in recipients.split(",")))
    return Envelope(sender.strip("<> ") or None, tuple(addresses), queue_id or None)


def check(service: Service, raw: bytes, headers: Mapping[bytes, bytes]) -> Judgement:
    """Touches memory only."""
    request = ScoreRequest(service.filter.read(raw), envelope_of(headers))
    scored = service.filter.score(request)
    return judge(scored.score, scored.spam_threshold, service.options.reject_threshold)


async def teach(
    service: Service, raw: bytes, label: ClaimLabel, user: bytes, token: str | None = None
) -> bool:
    """Record a user's label, and say whether it changed what the filter has learned."""
    spam_filter = service.filter
    _ = spam_filter.view  # Raises `Unavailable` while loading.
    if not raw or raw.isspace():
        raise Invalid("is empty; send the message", "body")
    # These clients do not retry, so an odd name is tidied, not refused.
    source = _CONTROL.sub("", user.decode(errors="replace"))[:MAX_SOURCE_LENGTH]
    job = partial(_learn, spam_filter, raw, label, service.options.learn_kind, source, token)
    record = await service.lanes.writing.run(job)
    return bool(record.learned or record.relabelled)


def _learn(
    spam_filter: Filter, raw: bytes, label: ClaimLabel, kind: Kind, source: str, token: str | None
) -> BatchRecord:
    messages = [Labelled(label, spam_filter.read(raw))]
    return spam_filter.teacher.learn(Batch(messages, kind, source=source, token=token))
