"""A seeded run of faults against three replica processes, a Redis and its standby.

    python -m load_tests.faults [--faults 10000] [--seed 1] [--max-minutes 120]

In each round one replica is struck in the middle of a job, or Redis is, while the others relabel
the same messages. Whatever was not acknowledged is sent again. Then every replica must hold the
counts, memories, rules and streams that follow from the acknowledged requests alone. The jobs
include votes, erasures, backups, restores of them, and repairs of a store that was damaged on
purpose. The seed fixes the faults and the requests, not how the processes interleave. The output
is Markdown, and the exit status is 0 only if every fault struck and every check held.
"""

import argparse
import gc
import logging
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from load_tests.faults.run import JOBS, WEIGHTS, Run
from postprior_model.warm_up import warm_up

VERIFY_EVERY = 25


def report(run, seed, seconds):
    version = run.primary.client.info("server")["redis_version"]
    print(f"| Fault | {' | '.join(JOBS)} | All |\n|---|{'---:|' * (len(JOBS) + 1)}")
    for fault in WEIGHTS:
        counts = [run.tally[fault, job] for job in JOBS]
        print(f"| {fault} | {' | '.join(str(count or '') for count in counts)} | {sum(counts)} |")
    done, reloads = run.done, sum(worker.reloads for worker in run.workers)
    print(
        f"\nSeed {seed}, Redis {version}, {seconds:.0f} s: {run.tally.total():,} faults, "
        f"{done['learn'] + done['vote']:,} batches acknowledged ({done['vote']:,} from users), "
        f"{done['undo']:,} undone, {done['rule'] + done['stream'] + done['prior']:,} changes of "
        f"rules and streams, {done['erase user'] + done['erase message']:,} erasures, "
        f"{done['backup']:,} backups, {done['restore']:,} restores, {done['repair']:,} repairs, "
        f"{run.retries:,} requests sent again, {reloads:,} reloads. Every check held."
    )


def main():
    parser = argparse.ArgumentParser(
        "python -m load_tests.faults", description=__doc__.partition("\n")[0]
    )
    parser.add_argument("--faults", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--max-minutes", type=float, default=120)
    args = parser.parse_args()
    logging.disable(logging.ERROR)  # Every reload would be logged.
    warm_up()
    gc.freeze()  # Or each forked replica would copy the heap at its first collection.
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        run, start, rounds = Run(stack, Path(folder), args.seed), time.monotonic(), 0
        while run.tally.total() < args.faults and time.monotonic() - start < args.max_minutes * 60:
            run.round()
            if (rounds := rounds + 1) % VERIFY_EVERY == 0:
                run.verify()
                print(f"{run.tally.total()} faults", file=sys.stderr)
        run.verify()
        report(run, args.seed, time.monotonic() - start)
    return 0 if run.tally.total() >= args.faults else 1


if __name__ == "__main__":
    sys.exit(main())
