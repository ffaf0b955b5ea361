"""A replica in a process of its own, which does one job at a time and can be killed."""

import multiprocessing
import os
from contextlib import contextmanager, suppress

from postprior.archive.backup import back_up
from postprior.archive.file import Backup
from postprior.archive.restore import restore
from postprior.archive.verify import verify
from postprior.errors import Conflict, StoreDamaged, Unavailable
from postprior.filter import Filter
from postprior.replica.folding import fold, trim
from postprior.store import open_store
from postprior.store.options import StoreOptions
from tests.support.processes import wait_until
from tests.support.samples import batch_of

TIMEOUT_SECONDS = 0.25
"""Most of the run's waiting is for this. A job that times out by chance is simply sent again."""


def write_backup(replica, path):
    with path.open("wb") as file, no_false_alarm():
        back_up(replica, file, 0)


def restore_backup(replica, path):
    with path.open("rb") as file:
        try:
            restore(replica.store, Backup(file), overwrite=True)
        except Conflict as error:  # A failover took its staged rows.
            raise Unavailable from error
    replica.catch_up()


def repair(replica):
    with no_false_alarm():
        verify(replica.store, repair=True)
    replica.load()


@contextmanager
def no_false_alarm():
    """No fault damages the ledger, so no tool may say that one has."""
    try:
        yield
    except StoreDamaged as error:
        raise AssertionError(error) from error


def work(pipe, url):
    """A replica's process. It answers a job with its result, or `None` if it was refused."""
    place = StoreOptions(store=url, redis_wait_replicas=1, store_timeout_seconds=TIMEOUT_SECONDS)
    spam_filter, parent = Filter(open_store(place)), os.getppid()
    replica, teacher = spam_filter.replica, spam_filter.teacher
    jobs = {
        "create": spam_filter.open,
        "load": replica.load,
        "learn": lambda id_, at, rows: teacher.learn(batch_of(rows, id=id_, at=at)),
        "undo": teacher.undo,
        "fold": lambda: fold(replica),
        "trim": lambda: trim(replica, 0),
        "follow": replica.catch_up,
        "backup": lambda path: write_backup(replica, path),
        "restore": lambda path: restore_backup(replica, path),
        "repair": lambda: repair(replica),
    }
    while os.getppid() == parent:
        if pipe.poll(1):
            (name, *args), answer = pipe.recv(), None
            with suppress(Unavailable):
                jobs[name](*args)
                answer = replica.view.counts.checksum, replica.reloads
            pipe.send(answer)


class Worker:
    """Forked from a process that has loaded the kernels, so that a restart is quick."""

    def __init__(self, proxy):
        self.proxy, self.reloads = proxy, 0

    def start(self):
        self.pipe, theirs = multiprocessing.Pipe()
        context, self._counted = multiprocessing.get_context("fork"), 0
        self.process = context.Process(target=work, args=(theirs, self.proxy.url), daemon=True)
        self.process.start()
        theirs.close()

    def kill(self):
        self.process.kill()
        self.process.join()
        self.pipe.close()

    def answer(self):
        assert self.pipe.poll(120), "a replica hangs"
        if answer := self.pipe.recv():
            self.reloads += answer[1] - self._counted
            self._counted = answer[1]
        return answer and answer[0]

    def ask(self, *job):
        self.pipe.send(job)
        return self.answer()

    def insist(self, *job):
        return wait_until(lambda: self.ask(*job), 120)
