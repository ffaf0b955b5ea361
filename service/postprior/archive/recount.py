"""The tables as the ledger has them."""

from postprior.archive.file import Rows
from postprior.errors import StoreDamaged
from postprior.ledger.claims import lesson, unpack_claims
from postprior_model.counts import Counts, Delta, unpack_tokens


def recounted(counts: Counts, ledger: Rows) -> Counts:
    """`counts` with the lessons of a page of the ledger."""
    try:
        lessons = [
            (unpack_tokens(tokens or b""), label, 1)
            for _, claims, tokens in ledger
            if (label := lesson(unpack_claims(claims)))
        ]
    except (ValueError, TypeError, KeyError) as error:
        raise StoreDamaged("a message in the ledger cannot be read; restore a backup") from error
    counts = counts.plus(Delta.of(lessons))
    counts.settle()
    return counts
