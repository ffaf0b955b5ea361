"""Scanning a large mail stalls no other thread, and a small one never gives up the GIL."""

import sys
import threading

import numpy as np
import pytest

from postprior_model.mail.blobs import without_blobs
from postprior_model.mail.encodings import decode_transfer
from postprior_model.mail.headers import Headers
from postprior_model.mail.html.render import render_html
from postprior_model.mail.lines import _normalise, _survey
from postprior_model.mail.mime import _next_delimiter

LINE = b"-F=<b>\n"
SCANS = {
    "survey": _survey,
    "lines": lambda raw: _normalise(raw, 3, np.empty(len(raw), np.uint8)),
    "headers": lambda raw: Headers(raw.replace(b"-", b"+"), 0, len(raw), []),
    "parts": lambda raw: _next_delimiter(raw, 0, len(raw), b"b"),
    "quoted-printable": lambda raw: decode_transfer(raw, "quoted-printable"),
    "html": lambda raw: render_html(raw, [], []),
    "blobs": lambda raw: without_blobs(bytearray(raw), []),
}


def lets_another_thread_run(scan, raw):
    scan(raw)
    go, ran = threading.Event(), []
    other = threading.Thread(target=lambda: ran.append(go.wait()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # so that Python itself never takes the GIL away
    try:
        other.start()
        go.set()
        for _ in range(500):
            scan(raw)
            if ran:
                return True
        return False
    finally:
        sys.setswitchinterval(interval)
        other.join()


@pytest.mark.parametrize("name", SCANS)
def test_only_a_long_scan_releases_the_gil(name):
    assert lets_another_thread_run(SCANS[name], LINE * 150_000)
    assert not lets_another_thread_run(SCANS[name], LINE * 1000)
