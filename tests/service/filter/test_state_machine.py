"""Learn, relabel, forget, undo, expiry, fold, restart, backup and restore in any order, on two
replicas, against a plain list of claims."""

import io
from copy import deepcopy

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from postprior.archive.backup import back_up
from postprior.archive.file import Backup
from postprior.archive.restore import restore
from postprior.archive.verify import verify
from postprior.replica.folding import fold, trim
from tests.support.samples import batch_of, direct_checksum, text

BOUND = 2
RANKS = ["automatic", "sample", "correction"]
LABELS = ["spam", "ham", "forget"]


class Oracle:
    def __init__(self):
        self.claims = {}  # message number -> [(rank, order, label, day, batch id)]
        self.batches = {}  # id -> (messages, kind)

    def label(self, number):
        return max(self.claims[number])[2]

    def age(self, number):
        """Order, day and batch of the first claim in the winning rank's last run of one label."""
        rank, _, label, _, _ = max(self.claims[number])
        peers = [claim for claim in self.claims[number] if claim[0] == rank]
        disputed = max((claim[1] for claim in peers if claim[2] != label), default=0)
        return min((claim[1], claim[3], claim[4]) for claim in peers if claim[1] > disputed)

    def lessons(self):
        labelled = [{"label": self.label(n), "text": text("ham", n)} for n in self.claims]
        return [row for row in labelled if row["label"] != "forget"]

    def undo(self, batch_id):
        kept = {n: [c for c in claims if c[4] != batch_id] for n, claims in self.claims.items()}
        self.claims = {number: claims for number, claims in kept.items() if claims}

    def expire(self, today):
        for label in LABELS:
            ages = sorted((*self.age(n), n) for n in self.claims if self.label(n) == label)
            settled = [age for age in ages if age[1] <= today - 7]
            kept = [age for age in ages if age not in settled[:-BOUND]]
            # Past twice the bound, a recent batch that is over the bound by itself pays first.
            for batch_id in dict.fromkeys(age[2] for age in reversed(ages) if age not in settled):
                own = [age for age in kept if age[2] == batch_id]
                alone = [age for age in own if {c[4] for c in self.claims[age[3]]} == {batch_id}]
                for age in alone[: max(min(len(own) - BOUND, len(kept) - 2 * BOUND), 0)]:
                    kept.remove(age)
            for *_, number in set(ages) - set(kept[-2 * BOUND :]):
                del self.claims[number]


def test_the_tables_always_equal_the_claims(new_filter, new_place, clock):
    replicas = st.integers(0, 1)
    messages = st.lists(
        st.tuples(st.integers(0, 8), st.sampled_from(LABELS)), min_size=1, max_size=4
    )

    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.place = new_place()
            self.filters = [new_filter(self.place, max_messages=BOUND) for _ in range(2)]
            self.oracle, self.saved, self.day, self.order = Oracle(), None, 0, 0

        def send(self, replica, batch_id):
            steps, kind = self.oracle.batches[batch_id]
            labelled = [{"label": label, "text": text("ham", n)} for n, label in steps]
            self.filters[replica].teacher.learn(batch_of(labelled, id=batch_id, kind=kind))

        def settle(self, replica):
            self.filters[replica].replica.catch_up()
            self.filters[replica].teacher.expire(thorough=True)
            self.oracle.expire(self.day)

        @rule(replica=replicas, steps=messages, kind=st.sampled_from(RANKS))
        def learn(self, replica, steps, kind):
            batch_id = f"batch {self.order}"
            self.oracle.batches[batch_id] = steps, kind
            for number, label in steps:
                self.order += 1
                claim = (RANKS.index(kind), self.order, label, self.day, batch_id)
                self.oracle.claims.setdefault(number, []).append(claim)
            self.send(replica, batch_id)
            self.settle(replica)

        @precondition(lambda self: self.oracle.batches)
        @rule(replica=replicas, data=st.data())
        def retry(self, replica, data):
            self.send(replica, data.draw(st.sampled_from(list(self.oracle.batches))))

        @precondition(lambda self: self.oracle.batches)
        @rule(replica=replicas, data=st.data())
        def undo(self, replica, data):
            batch_id = data.draw(st.sampled_from(list(self.oracle.batches)))
            self.filters[replica].teacher.undo(batch_id)
            self.oracle.undo(batch_id)
            self.settle(replica)

        @rule(replica=replicas)
        def days_pass(self, replica):
            self.day += 4
            clock.advance(days=4)
            self.settle(replica)

        @rule(replica=replicas)
        def fold_and_trim(self, replica):
            fold(self.filters[replica].replica)
            trim(self.filters[replica].replica, 0)

        @rule(replica=replicas)
        def restart(self, replica):
            self.filters[replica] = new_filter(self.place)

        @rule(replica=replicas)
        def back_up(self, replica):
            self.saved = io.BytesIO(), deepcopy(self.oracle)
            back_up(self.filters[replica].replica, self.saved[0], clock())

        @precondition(lambda self: self.saved)
        @rule(replica=replicas)
        def restore(self, replica):
            restore(self.filters[replica].replica.store, Backup(self.saved[0]), overwrite=True)
            self.oracle = deepcopy(self.saved[1])
            self.settle(replica)

        @invariant()
        def the_first_replica_agrees(self):
            # Only the first: the second lags, so that it also meets a trimmed or replaced log.
            self.filters[0].replica.catch_up()
            assert self.filters[0].view.counts.checksum == direct_checksum(self.oracle.lessons())

        def teardown(self):
            self.filters[1].replica.catch_up()
            verified = verify(self.filters[1].replica.store)
            assert verified.ok
            assert verified.ledger_checksum == self.filters[1].view.counts.checksum

    run_state_machine_as_test(Machine, settings=settings(max_examples=20, stateful_step_count=30))
