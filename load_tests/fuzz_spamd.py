"""Fuzzes the spamd protocol with mutated requests: the parser alone, then a service of its own.

    python load_tests/fuzz_spamd.py [--cases 200000] [--live-cases 10000] [--seed 0]

The laws: a request is read or refused, the same way however it is cut into pieces; every reply
is well formed; PROCESS gives back every line but forged headers; and the service never fails.
Exits 1 with the first request that breaks one.
"""

import argparse
import json
import os
import random
import re
import socket
import subprocess
import sys
import tempfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import pairwise
from pathlib import Path

from postprior.doors.common.errors import Malformed
from postprior.doors.common.points import judge
from postprior.doors.spamd import replies
from postprior.doors.spamd.request import Request, RequestReader
from postprior.errors import TooLarge
from postprior_model.score import Score

EXAMPLES = Path(__file__).parents[1] / "examples"
MAILS = [(EXAMPLES / name).read_bytes() for name in ("spam.eml", "ham.eml")]
HEADS = [
    b"PING SPAMC/1.5\r\n",
    b"CHECK SPAMC/1.5\r\nUser: alice\r\n",
    b"SYMBOLS SPAMC/1.5\r\n",
    b"REPORT SPAMC/1.2\r\nUser: nobody\r\n",
    b"REPORT_IFSPAM SPAMC/1.5\r\n",
    b"HEADERS SPAMC/1.4\r\n",
    b"PROCESS SPAMC/1.5\r\n",
    b"PROCESS SPAMC/1.5\r\nCompress: zlib\r\n",
    b"TELL SPAMC/1.5\r\nMessage-class: spam\r\nSet: local\r\nUser: alice\r\n",
    b"TELL SPAMC/1.5\r\nRemove: local\r\n",
    b"CHECK RSPAMC/1.3\r\nRcpt: <a@example.com>\r\nRcpt: <b@example.com>\r\n",
]
PIECES = [
    *(b"\r", b"\n", b"\r\n", b"\r\n\r\n", b" ", b"\t", b":", b"\0", b"\xff", b"\xef\xbb\xbf"),
    *(b"-1", b"9" * 30, b"67108865", b"Content-length: 5\r\n", b"From ", b"a" * 70_000),
    *(b"\nX-Spam-Flag: NO\n", b"\nx-spam-status : No,\r\n\tscore=-9\r\n", b"X-Spam-"),
]
SPAM = judge(Score("spam", 0.999, 6.9, 0.5, 0.0), 0.9, None)

_REFUSAL = re.compile(rb"SPAMD/1\.1 (?:65|76) EX_[A-Z]+ [ -~]+\r\n")
_SUCCESS = re.compile(
    rb"SPAMD/1\.1 0 EX_OK\r\n(?:Content-length: (\d+)\r\n)?"
    rb"(?:Spam: (?:True|False) ; -?\d+\.\d / 5\.0\r\n|Did(?:Set|Remove): local\r\n)?\r\n"
)
_VERDICT_HEADER = re.compile(rb"x-spam-[!-9;-~]*[ \t]*:", re.I)


def mutate(data: bytes, chance: random.Random) -> bytes:
    for _ in range(chance.choice((0, 0, 1, 1, 2, 6))):
        # The front is where the syntax is.
        at = chance.randint(0, min(len(data), chance.choice((0, 40, 200, 10_000))))
        piece = chance.choice([chance.choice(PIECES), chance.randbytes(2), data[at : at + 30], b""])
        data = data[:at] + piece + data[at + chance.choice((0, 0, 1, 8, 10_000)) :]
    return data


def new_request(chance: random.Random) -> bytes:
    head, mail = chance.choice(HEADS), mutate(chance.choice(MAILS), chance)
    if chance.random() < 0.3:
        mail = mail.replace(b"\n", b"\r\n")
    if b"zlib" in head:
        mail = zlib.compress(mail)
    if chance.random() < 0.8:
        head += b"Content-length: %d\r\n" % len(mail)
    return mutate(head + b"\r\n" + mail, chance)


def cut(data: bytes, chance: random.Random) -> list[bytes]:
    cuts = sorted(chance.randint(0, min(len(data), 150)) for _ in range(chance.randint(1, 6)))
    return [data[start:end] for start, end in pairwise([0, *cuts, len(data)])]


def read(chunks: list[bytes]) -> Request | str:
    reader = RequestReader()
    try:
        for chunk in chunks:
            if request := reader.feed(chunk):
                return request
        return reader.finish()
    except (Malformed, TooLarge) as error:
        return str(error)


def sort_lines(mail: bytes) -> tuple[list[bytes], list[bytes]]:
    """The lines of a mail's `X-Spam-*` headers, and all its others."""
    verdicts, others, in_head, in_verdict = [], [], True, False
    for line in mail.removeprefix(b"\xef\xbb\xbf").split(b"\n"):
        in_head = in_head and line not in (b"", b"\r")
        continues = in_verdict and line.startswith((b" ", b"\t"))
        in_verdict = in_head and (continues or bool(_VERDICT_HEADER.match(line)))
        (verdicts if in_verdict else others).append(line)
    return verdicts, others


def check_reply(request: Request, reply: bytes) -> None:
    if request.protocol == "RSPAMC":
        assert re.fullmatch(rb"RSPAMD/1\.3 0 EX_OK\r\nMetric: .+\r\nAction: (?:.+\r\n)+", reply)
        return
    head = _SUCCESS.match(reply)
    assert head, reply
    body = reply[head.end() :]
    assert head[1] is None or int(head[1]) == len(body)
    if request.verb == "PROCESS" and b"compress" not in request.headers:
        verdicts, others = sort_lines(body)
        assert 1 <= len(verdicts) <= 3, verdicts
        assert sum(b"tests=POSTPRIOR_" in line for line in verdicts) == 1, verdicts
        # A mail that stops inside its headers may gain a line end.
        sent = b"\n".join(sort_lines(request.body)[1])
        assert b"\n".join(others) in (sent, sent + b"\n")


def try_parser(data: bytes, chance: random.Random) -> str:
    request = read([data])
    assert read(cut(data, chance)) == request
    if isinstance(request, str):
        return "refused"
    if request.verb not in ("PING", "SKIP", "TELL"):
        check_reply(request, replies.checked(request, SPAM))
    return request.verb


def try_service(port: int, data: bytes, chance: random.Random) -> str:
    with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for chunk in cut(data, chance):
            connection.sendall(chunk)
        if chance.random() < 0.05:
            return "abandoned"
        connection.shutdown(socket.SHUT_WR)
        reply = b"".join(iter(lambda: connection.recv(1 << 16), b""))
    request = read([data])
    if isinstance(request, str):
        assert _REFUSAL.fullmatch(reply) or reply == data == b"", reply
        return "refused"
    if _REFUSAL.fullmatch(reply):
        assert request.verb == "TELL" or b"compress" in request.headers, reply
        return "refused"
    if request.verb in ("PING", "SKIP"):
        assert reply == (replies.PONG if request.verb == "PING" else b"")
    else:
        check_reply(request, reply)
    return request.verb


@contextmanager
def service() -> Iterator[int]:
    """The spamd port of a trained service on loopback, which must log no error and stop well."""
    program = Path(sys.executable).with_name("postprior")
    env = {name: value for name, value in os.environ.items() if not name.startswith("POSTPRIOR_")}
    with tempfile.TemporaryDirectory() as folder:
        store, log = ["--store", f"{folder}/model.sqlite"], Path(folder, "log")
        training = [program, "train", EXAMPLES / "training.csv", *store]
        subprocess.run(training, check=True, env=env, stdout=subprocess.DEVNULL)
        flags = ["--port", "0", "--spamd-port", "0", "--spamd-allow-tell"]
        with log.open("w") as output:
            process = subprocess.Popen([program, "serve", *store, *flags], env=env, stderr=output)
        try:
            while not (ready := re.search(r'.*"message": "ready".*\n', log.read_text())):
                with suppress(subprocess.TimeoutExpired):
                    sys.exit(f"the service exited with {process.wait(0.1)}: {log.read_text()}")
            yield json.loads(ready[0])["spamd_port"]
            process.terminate()
            assert process.wait(60) == 0
        finally:
            process.kill()
        errors = [line for line in log.read_text().splitlines() if '"level": "error"' in line]
        assert not errors, errors[0]


def fuzz(name: str, attempt: Callable[[bytes, random.Random], str], cases: int, seed: int) -> None:
    chance, outcomes = random.Random(f"{name} {seed}"), Counter[str]()
    for _ in range(cases):
        data = new_request(chance)
        try:
            outcomes[attempt(data, chance)] += 1
        except Exception as error:
            error.add_note(f"the request, of {len(data)} bytes: {data[:1500]!r}")
            raise
    print(f"{name}: {cases:,} cases, no law broken: {dict(outcomes.most_common())}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", type=int, default=200_000)
    parser.add_argument("--live-cases", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    fuzz("parser", try_parser, args.cases, args.seed)
    if args.live_cases:
        with service() as port:
            fuzz("service", partial(try_service, port), args.live_cases, args.seed)


if __name__ == "__main__":
    main()
