"""What every replica must hold, worked out without a store."""

from collections import defaultdict
from functools import lru_cache

from postprior_model.counts import Counts, Delta
from postprior_model.mail import read_text
from postprior_model.tokens import Tokenizer
from tests.support.contents import Contents
from tests.support.votes import Said, deciding


@lru_cache(maxsize=10_000)
def tokens_of(message):
    return Tokenizer().tokenize(read_text(message))


@lru_cache(maxsize=10_000)
def identity_of(message):
    return read_text(message).identity


class Oracle:
    """What the acknowledged requests add up to. Each batch has its own time, so the order in which
    they arrived does not matter. A method with a job's name takes that job's arguments."""

    def __init__(self):
        self.standing = {}
        """By the id of each batch that is not undone, what it says of each message."""
        self.history = {}
        """By the id of each batch, its user."""
        self.rules, self.streams = {}, {}

    def copy(self):
        copied = Oracle()
        vars(copied).update({name: dict(part) for name, part in vars(self).items()})
        return copied

    def note(self, name, *args):
        if change := getattr(self, name.replace(" ", "_"), None):
            change(*args)

    def learn(self, batch_id, at, rows, kind, user):
        self.standing[batch_id] = {
            row["text"]: Said(at, row["label"], kind, batch_id, user) for row in rows
        }
        self.history[batch_id] = user

    vote = learn

    def undo(self, batch_id):
        del self.standing[batch_id]

    def rule(self, owner, sender, action):
        if action:
            self.rules[*owner, sender] = action
        else:
            del self.rules[*owner, sender]

    def stream(self, name, spam_threshold):
        if spam_threshold:
            self.streams[name] = spam_threshold, self.streams.get(name, (None, None))[1]
        else:
            del self.streams[name]
            self._drop_rules(("stream", name))

    def prior(self, stream, spam):
        self.streams[stream] = self.streams[stream][0], spam

    def erase_user(self, user):
        for batch_id in [each for each, owner in self.history.items() if owner == user]:
            del self.history[batch_id]
            self.standing.pop(batch_id, None)
        self._drop_rules(("user", user))

    def erase_message(self, message):
        self.standing = {
            batch_id: {other: said for other, said in batch.items() if other != message}
            for batch_id, batch in self.standing.items()
        }

    def _drop_rules(self, owner):
        self.rules = {rule: action for rule, action in self.rules.items() if rule[:2] != owner}

    def contents(self):
        claims, memories = defaultdict(list), defaultdict(list)
        everything = [item for batch in self.standing.values() for item in batch.items()]
        for message, said in sorted(everything, key=lambda item: item[1].order):
            claims[message].append(said)
            if said.user:
                memories[said.user].append((identity_of(message), said.label))
        labels = {message: deciding(said).label for message, said in claims.items()}
        lessons = [(tokens_of(x), label, 1) for x, label in labels.items() if label != "forget"]
        checksum = Counts.of([Delta.of(lessons)]).checksum
        return Contents(checksum, dict(memories), self.rules, self.streams)
