"""Compare the mail reader with the standard library: CPU per message, and the words they find.

    python load_tests/mail_reading.py CORPUS [--list]

CORPUS is a TREC index, or a folder that holds one named `index`. The exit status is 1 if reading
costs more than a third of what `email` needs to parse and decode, or if a delivered copy differs.
"""

import argparse
import email
import re
import sys
import time
from collections import Counter
from collections.abc import Callable
from html.parser import HTMLParser
from pathlib import Path

from postprior_model.mail import read_mail
from postprior_model.message import Message

TARGET_RATIO = 1 / 3
ROUNDS, MAILS_PER_TURN = 3, 200
DELIVERY = b"From a@example.org Mon Jan  5 09:00:00 2026\nDelivered-To: b\nX-Spam-Flag: YES\n"
WORD = re.compile(r"[a-z]{3,}")


def standard_texts(raw: bytes) -> list[tuple[str, str]]:
    """The subtype and text of each text part. This is what is timed: it leaves HTML unread."""
    texts = []
    for part in email.message_from_bytes(raw).walk():
        if part.get_content_maintype() == "text":
            data = part.get_payload(decode=True)
            assert isinstance(data, bytes)
            try:
                text = data.decode(part.get_content_charset() or "latin-1", "replace")
            except LookupError:
                text = data.decode("latin-1")
            texts.append((part.get_content_subtype(), text))
    return texts


class HtmlText(HTMLParser):
    def __init__(self, markup: str) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._is_text = True
        self.feed(markup.replace("<![", "<!"))  # it raises on marked sections that it does not know
        self.close()

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._is_text = tag not in ("script", "style", "title")

    def handle_endtag(self, tag: str) -> None:
        self._is_text = True

    def handle_data(self, data: str) -> None:
        if self._is_text:
            self.pieces.append(data)


def difference(raw: bytes, message: Message) -> str:
    """Whether the body holds every word that the standard library finds, and if not, why."""
    texts = standard_texts(raw)
    theirs = " ".join(" ".join(HtmlText(t).pieces) if kind == "html" else t for kind, t in texts)
    ours = message.body.lower()
    words = set(WORD.findall(theirs.lower()))
    if all(word in ours for word in words):
        return "all words found" if words or not ours.strip() else "text that `email` misses"
    is_labelled = any(fact.startswith("type:") for fact in message.structure)
    if not is_labelled and theirs.lstrip().lower().startswith(("<html", "<!doctype html")):
        return "unlabelled HTML rendered"
    for fact, reason in (
        ("blob:", "blob removed"),
        ("text:markup", "pasted markup removed"),
        ("html:hidden", "hidden text removed"),
        ("type:multipart/alternative", "plain alternative cut"),
        ("type:text/rfc822-headers", "quoted headers ignored"),
        ("limit:text", "past a limit"),
    ):
        if any(found.startswith(fact) for found in message.structure):
            return reason
    return "other"


def microseconds(mails: list[bytes], *readers: Callable[[bytes], object]) -> list[float]:
    """CPU per mail for each reader. They take short turns, so both meet the same machine."""
    totals = [0.0] * len(readers)
    for start in range(0, len(mails), MAILS_PER_TURN):
        best = [float("inf")] * len(readers)
        for _ in range(ROUNDS):
            for index, read in enumerate(readers):
                began = time.process_time()
                for raw in mails[start : start + MAILS_PER_TURN]:
                    read(raw)
                best[index] = min(best[index], time.process_time() - began)
        totals = [total + seconds for total, seconds in zip(totals, best, strict=True)]
    return [total / len(mails) * 1e6 for total in totals]


def delivered(raw: bytes) -> bytes:
    mail = raw.partition(b"\n")[2] if raw.startswith(b"From ") else raw
    return (DELIVERY + mail.replace(b"\nFrom ", b"\n>From ")).replace(b"\n", b"\r\n")


def main() -> int:
    parser = argparse.ArgumentParser(description="Compare the mail reader with `email`.")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--list", action="store_true", help="name each mail that differs")
    arguments = parser.parse_args()
    index = arguments.corpus / "index" if arguments.corpus.is_dir() else arguments.corpus
    lines = filter(str.strip, index.read_text().splitlines())
    paths = [index.parent / line.split(maxsplit=1)[1] for line in lines]
    mails = [path.read_bytes() for path in paths]

    outcomes: Counter[str] = Counter()
    changed = 0
    for path, raw in zip(paths, mails, strict=True):
        message = read_mail(raw)
        outcome = difference(raw, message)
        outcomes[outcome] += 1
        changed += read_mail(delivered(raw)) != message
        if arguments.list and outcome != "all words found":
            print(f"{outcome}\t{path}")
    for outcome, count in outcomes.most_common():
        print(f"{count:7,}  {outcome}")
    print(f"{changed:7,}  read differently after delivery")

    ours, theirs = microseconds(mails, read_mail, standard_texts)
    print(f"read_mail {ours:.0f} µs, email {theirs:.0f} µs, ratio {ours / theirs:.2f}")
    return int(ours / theirs > TARGET_RATIO or changed > 0)


if __name__ == "__main__":
    sys.exit(main())
