"""Which label counts, worked out from a plain list of what was said about one message."""

from collections import Counter
from typing import NamedTuple

RANKS = ["automatic", "sample", "correction"]


class Said(NamedTuple):
    order: float
    label: str
    kind: str
    batch: str
    user: str | None = None
    confident: str | None = None
    capped: bool = False
    doubted: bool = False
    discounted: bool = False

    @property
    def contradicts(self):
        return self.label != "forget" and self.confident not in (None, self.label)


def deciding(said):
    """What gives the message its label. Votes that decide nothing give `forget`."""
    said = sorted(said)
    unnamed = [each for each in said if each.user is None]
    best = max(unnamed, key=lambda each: (RANKS.index(each.kind), each.order), default=None)
    if best and best.kind == "correction":
        return best
    latest = {each.user: each for each in said if each.user}.values()
    votes = sorted(each for each in latest if each.label != "forget" and not each.capped)
    tally = Counter(each.label for each in votes)
    if tally["spam"] != tally["ham"]:
        most = [each for each in votes if each.label == max(tally, key=tally.get)]
        weight = sum(0 if x.discounted else 1 if x.doubted or x.contradicts else 2 for x in most)
        if weight >= 2 or len(most) >= 5:
            return most[0]
    return best or said[0]._replace(label="forget")
