"""What the worst mail that we know costs to read, and for how long it can stall other threads.

    python load_tests/hostile_mail.py

Each mail has the size of the largest request. The stall is the most CPU that the reader used
between two turns of a thread that wakes every millisecond. The exit status is 1 if the scanners
kept the GIL: if the longest stall is over a quarter of the dearest mail's cost.
"""

import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise

from postprior_model.mail import read_mail
from postprior_model.warm_up import warm_up

SIZE = 64 << 20
NESTED = b"".join(
    b"Content-Type: multipart/mixed; boundary=b%d\n\n--b%d\n" % (n, n) for n in range(4)
)
HTML = b"Content-Type: text/html\n\n"
RULES = b"".join(b".c%d{top:0}" % n for n in range(10_000))
# An opening, and what is repeated after it.
MAILS = {
    "short headers": (b"", b"a:\n"),
    "near delimiters in nested parts": (NESTED + b"\n", b"--b\n"),
    "lone CRs": (b"To: a\n\n", b"a\r"),
    "padded words": (b"To: a\n\n", b"a  "),
    "uuencoded scraps": (b"Content-Transfer-Encoding: uuencode\n\n", b"#86)C\n"),
    "a late, overfull style sheet": (
        b"Content-Type: text/html\n\na<style>%b</style>" % RULES,
        b"<p class='a b c'>",
    ),
    "transformed elements": (HTML, b"<p style=transform:rotate3d(1,1,1,1rad)>"),
    "direction controls": (b"To: a\n\n", "\u202ea\u2066b\u2069".encode()),
    "flowed scraps": (b"Content-Type: text/plain; format=flowed; delsp=yes\n\n", b" \n\n"),
    "calendar lines": (b"Content-Type: text/calendar\n\nBEGIN:VCALENDAR\n", b"URL:a\n"),
    "signed scraps": (b"Content-Type: application/pkcs7-mime\n\n", b"\x24\x80"),
}


def cost_and_stall(job: Callable[[], object]) -> tuple[float, float]:
    """Both in seconds of the CPU time of this thread, which runs `job`."""
    clock, done = time.pthread_getcpuclockid(threading.get_ident()), threading.Event()
    turns = [time.clock_gettime(clock)]

    def take_turns() -> None:
        while not done.wait(0.001):
            turns.append(time.clock_gettime(clock))

    other = threading.Thread(target=take_turns)
    other.start()
    job()
    done.set()
    other.join()
    turns.append(time.clock_gettime(clock))
    return turns[-1] - turns[0], max(later - earlier for earlier, later in pairwise(turns))


def main() -> int:
    warm_up()
    results = []
    for name, (opening, unit) in MAILS.items():
        raw = opening + unit * ((SIZE - len(opening)) // len(unit))
        cost, stall = cost_and_stall(partial(read_mail, raw))
        print(f"{cost:5.2f} s of CPU, longest stall {stall * 1000:4.0f} ms  {name}")
        results.append((cost, stall))
    costs, stalls = zip(*results, strict=True)
    return int(max(stalls) > max(costs) / 4)


if __name__ == "__main__":
    sys.exit(main())
