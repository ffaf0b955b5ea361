"""Fuzz the mail reader, guided by coverage. Needs `pip install atheris`.

    python load_tests/fuzz_mail.py -max_total_time=120

The scanners run as plain Python here, so the fuzzer sees their branches and an index outside a
buffer raises. Other arguments go to libFuzzer; a failing input is saved in the current folder.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

os.environ["NUMBA_DISABLE_JIT"] = "1"

import atheris

with atheris.instrument_imports(include=["postprior_model.mail"]):
    from postprior_model.mail import read_mail, read_text, unwrap_report

CASES = Path(__file__).parent.parent / "tests/model/mail"
SEEDS = (
    b"Content-Type: text/html\n\n<!doctype html><style>@media all{p.a,#b>i:hover{font:700 0/0 a;"
    b"color:rgba(1,2%,3,.5)!important}}/**/</style><body bgcolor=#fff><table><tr><td class=a "
    b"style='opacity:0;left:-9em'><li><a href=cid:a>&#x41;&amp<img alt=b width=1></table><!-- -->",
    b"Received: from a.b (c.d [IPv6:::1]) by e;\nAuthentication-Results: mx; spf=pass (a)\n"
    b"Subject: [SPAM] a\n\n-----BEGIN PGP MESSAGE-----\nHash: a\n\n" + b"aB3+" * 16 + b"\n=aB3+\n"
    b">From a\nbegin 644 a\n#86)C\n`\nend\n",
)


def check(raw: bytes) -> None:
    message = read_mail(raw, authserv_id="mx")
    texts = [message.subject, message.body, *message.links, *message.structure]
    "".join(texts + [value for _, value in message.headers]).encode()  # no lone surrogates
    if read_mail(raw.replace(b"\n", b"\r\n"), authserv_id="mx") != message:
        raise AssertionError("line ends changed the message")
    try:
        unwrap_report(raw)
    except ValueError as error:
        if not str(error).startswith("the report "):
            raise
    text = raw[:200].decode("utf-8", "surrogateescape")
    read_text(text, text, text)


def main() -> None:
    corpus = Path(tempfile.mkdtemp(prefix="postprior-fuzz-"))
    for case in CASES.glob("*cases/*.eml"):
        shutil.copy(case, corpus)
    for number, seed in enumerate(SEEDS):
        (corpus / f"seed-{number}").write_bytes(seed)
    defaults = ["-max_len=1024", "-max_total_time=120", "-timeout=10"]
    atheris.Setup([sys.argv[0], *defaults, *sys.argv[1:], str(corpus)], check)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
