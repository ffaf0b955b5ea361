"""A replica in a process of its own, which does one job at a time and can be killed."""

import multiprocessing
import os
from contextlib import suppress

from postprior.errors import Unavailable
from postprior.filter import Filter
from postprior.replica.folding import fold, trim
from postprior.store import open_store
from postprior.store.options import StoreOptions
from tests.support.processes import wait_until
from tests.support.samples import batch_of


def work(pipe, url):
    """A replica's process. It answers a job with its result, or `None` if it was refused."""
    place = StoreOptions(store=url, redis_wait_replicas=1, store_timeout_seconds=1)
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
