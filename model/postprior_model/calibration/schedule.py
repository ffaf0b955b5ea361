"""When to refit, and on which messages."""

from collections.abc import Sequence

from postprior_model.calibration.fit import PLATT_SAMPLES

SAMPLE_WINDOW = 10_000
"""Only this many of a label's newest samples are candidates, so that the fit follows the mail."""
_SAMPLES_PER_LABEL = 3_000


def refit_due(changed: int, messages: int, rarer: int = 0) -> bool:
    """Whether to refit, after `changed` lessons changed in a model that now has `messages`.

    It is due after a tenth of the model, so refits cost a fixed amount per lesson, and after
    2,000 lessons at the latest. `rarer` is the number of lessons of the rarer label: half of that
    is enough too, so that a little ham imported after a lot of spam is calibrated at once.
    """
    due = min(messages // 10, 2_000)
    if rarer >= PLATT_SAMPLES:
        due = min(due, rarer // 2)
    return changed >= max(due, 1)


def choose_samples(identities: Sequence[bytes]) -> list[bytes]:
    """At most 3,000 of one label's samples, given and returned oldest first.

    Identities are digests, so keeping the lowest is a uniform draw, and nearly the same draw
    from one refit to the next: the curve does not jump by the luck of it.
    """
    window = identities[-SAMPLE_WINDOW:]
    chosen = set(sorted(window)[:_SAMPLES_PER_LABEL])
    return [identity for identity in window if identity in chosen]
