"""When to refit, and on which messages."""

from collections.abc import Sequence

SAMPLE_WINDOW = 10_000
"""Only this many of a label's newest samples are candidates, so that the fit follows the mail."""
_SAMPLES_PER_LABEL = 3_000


def refit_due(changed: int, messages: int) -> bool:
    """Whether to refit, after `changed` lessons changed in a model that now has `messages`."""
    return changed >= min(max(messages // 10, 1), 2_000)


def choose_samples(identities: Sequence[bytes]) -> list[bytes]:
    """At most 3,000 of one label's samples, given and returned oldest first.

    Identities are digests, so keeping the lowest is a uniform draw, and nearly the same draw
    from one refit to the next: the curve does not jump by the luck of it.
    """
    window = identities[-SAMPLE_WINDOW:]
    chosen = set(sorted(window)[:_SAMPLES_PER_LABEL])
    return [identity for identity in window if identity in chosen]
