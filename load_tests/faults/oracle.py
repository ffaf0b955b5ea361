"""The counts that must result, worked out without a store."""

from functools import lru_cache

from postprior_model.counts import Counts, Delta
from postprior_model.mail import read_text
from postprior_model.tokens import Tokenizer


@lru_cache(maxsize=10_000)
def tokens_of(message):
    return Tokenizer().tokenize(read_text(message))


class Oracle:
    """What the acknowledged requests add up to. Each batch has its own time; the latest wins."""

    def __init__(self, standing=(), ids=()):
        self.standing, self.ids = dict(standing), list(ids)

    def copy(self):
        return Oracle(self.standing, self.ids)

    def note(self, name, *args):
        if name == "learn":
            self.standing[args[0]] = args[1:]
            self.ids.append(args[0])
        elif name == "undo":
            del self.standing[args[0]]

    def checksum(self):
        batches = sorted(self.standing.values(), key=lambda batch: batch[0])
        labels = {row["text"]: row["label"] for _, rows in batches for row in rows}
        lessons = [(tokens_of(message), label, 1) for message, label in labels.items()]
        return Counts.of([Delta.of(lessons)]).checksum
