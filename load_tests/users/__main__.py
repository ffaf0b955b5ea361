"""Measures users' memories and votes against their targets."""

import argparse
import sys
from pathlib import Path

from load_tests.harness.corpus import read_corpus
from load_tests.harness.markdown import hardware, judge
from load_tests.users.memory import measure_memory
from load_tests.users.scale import measure_scale
from load_tests.users.site import Mail
from load_tests.users.votes import measure_votes
from postprior_model.mail import read_mail

PARTS = ("memory", "votes", "scale")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mail", type=Path, help="a TREC index of raw mail, in delivery order")
    parser.add_argument("--measure", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seeds", type=int, default=4, help="of the simulated site [4]")
    parser.add_argument("--users", type=int, default=100_000, help="for `scale` [100,000]")
    parser.add_argument("--streams", type=int, default=1000, help="for `scale` [1,000]")
    args = parser.parse_args()
    print(hardware())
    corpus, targets = read_corpus(args.mail, mail=True), []
    mails = [Mail(item, read_mail(item.raw)) for item in corpus]
    if "memory" in args.measure:
        targets += measure_memory(mails)
    if "votes" in args.measure:
        targets += measure_votes(mails, args.seeds)
    if "scale" in args.measure:
        targets += measure_scale(corpus, args.users, args.streams)
    return judge(targets)


if __name__ == "__main__":
    sys.exit(main())
