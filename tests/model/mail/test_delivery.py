"""Headers, identity and reports: the delivered copy is the same message."""

import base64

import pytest
from blake3 import blake3

from postprior_model.mail import read_mail, read_text, unwrap_report
from postprior_model.mail.feedback_report import reports_not_spam

MAIL = b"""\
Received: from helo.example (mail.example.org [192.0.2.1])
\tby mx.example.com (Postfix) with ESMTP for <bo@example.com>; Mon, 5 Jan 2026 09:00:01 +0000
Message-ID: <1@example.org>
From: Ada Byron <ada@example.org>
Date: Mon, 5 Jan 2026 09:00:00 +0000
Subject: =?iso-8859-1?q?Caf=E9?= at noon

Come to lunch.
From the station, turn left.
"""
SUBJECT = b"=?iso-8859-1?q?Caf=E9?= at noon"
ADDED = (
    b"Return-Path: <ada@example.org>\nDelivered-To: bo@example.com\nStatus: RO\nX-UID: 7\n"
    b"X-Keywords: Junk\nX-Spam-Status: Yes,\n\tscore=9\nX-Rspamd-Score: 9\nX-Bogosity: Spam\n"
    b"X-Postprior-Verdict: spam\nAuthentication-Results: mx.example.com; spf=fail\n"
)
TAGS = [
    *("[SPAM]", "***SPAM***", "*****SPAM*****", "*** SPAM ***", "{Spam?}", "[spam 7.3]", "SPAM:"),
    *("[Possible Spam]", "[SUSPECTED SPAM]", "***SPAM(5.2)***", "[SPAM:****]", "???UNSURE???"),
    *("[EXTERNAL] [SPAM]", "[Junk Mail]", "(SPAM)", "[SPAM score=12.1]", "SPAM-LOW:"),
]
COPIES = {
    "crlf": MAIL.replace(b"\n", b"\r\n"),
    "crlf twice": MAIL.replace(b"\n", b"\r\r\n"),
    "cr": MAIL.replace(b"\n", b"\r"),
    "mbox": b"From a@example.org Mon Jan  5 09:00:00 2026\n"
    + MAIL.replace(b"\nFrom ", b"\n>From "),
    "quoted twice": MAIL.replace(b"\nFrom ", b"\n>>From ").replace(b"\n", b"\r\n"),
    "saved": b"\xef\xbb\xbf" + MAIL,
    "headers above": ADDED + MAIL,
    "headers below": MAIL.replace(b"\n\n", b"\n" + ADDED + b"\n"),
    "loopback hop": b"Received: from localhost (localhost [127.0.0.1]) by mx.example.com\n" + MAIL,
    "Dovecot": b"Received: from mx.example.com\n\tby imap.example.com with LMTP\n\tid 1\n" + MAIL,
    "Cyrus": b"Received: from mx.example ([10.0.0.2]) by imap (Cyrus 3.6) with LMTPA;\n" + MAIL,
    "refolded": MAIL.replace(b" at noon", b"\n at\n\tnoon").replace(b"Byron <", b"Byron\n <"),
    "encoded again": MAIL.replace(
        SUBJECT, b"=?UTF-8?B?" + base64.b64encode("[SPAM] Café at noon".encode()) + b"?="
    ),
} | {tag: MAIL.replace(SUBJECT, tag.encode() + b" " + SUBJECT) for tag in TAGS}


@pytest.mark.parametrize("copy", COPIES)
def test_a_delivered_copy_is_the_same_message(copy):
    assert COPIES[copy] != MAIL
    assert read_mail(COPIES[copy]) == read_mail(MAIL)


@pytest.mark.parametrize(
    "copy", [b"Received: from a.example by b.example\n" + MAIL, MAIL + b"\n\n", MAIL.rstrip()]
)
def test_a_further_hop_or_a_blank_line_keeps_the_identity(copy):
    assert read_mail(copy).identity == read_mail(MAIL).identity


@pytest.mark.parametrize("part", [b"<1", b"ada@", b"09:00:00", b"noon", b"lunch", b"left."])
def test_another_mail_has_another_identity(part):
    assert read_mail(MAIL.replace(part, part + b"x")).identity != read_mail(MAIL).identity


def test_the_identity_covers_what_is_not_read():
    long = MAIL + b"word " * 2_000_000

    assert read_mail(long + b"a").identity != read_mail(long + b"b").identity


def test_identities_never_change():
    assert read_mail(MAIL).identity.hex() == "885b1cb605e53e5a87d9e2d9e2ffd5dc"
    assert (
        read_text("Come to lunch.", "Café", "7").identity.hex()
        == "28003ff5107349be23a58eaca87f21bb"
    )


def test_the_parts_of_a_text_cannot_pass_for_one_another():
    whole = "1-1:\0\ud800"
    cuts = [(a, b) for a in range(len(whole) + 1) for b in range(a, len(whole) + 1)]

    identities = {read_text(whole[b:], whole[:a], whole[a:b]).identity for a, b in cuts}

    assert len(identities) == len(cuts)


@pytest.mark.parametrize(
    "subject", ["[spambayes] scores", "Spam: a history", "Re: is this spam?", "Why? Spam!"]
)
def test_a_subject_about_spam_has_no_tag(subject):
    assert read_mail(f"Subject: {subject}\n\n".encode()).subject == subject


def test_a_tag_goes_from_a_reply_and_from_a_text():
    assert read_text("a", "Re: [SPAM] lunch") == read_text("a", "Re: lunch")


@pytest.mark.parametrize(
    ("received", "hosts"),
    [
        ("from a.example (b.example [192.0.2.1]) by mx.example", "a.example b.example 192.0.2.1"),
        ("from [192.0.2.1] (helo=a.example)\n by mx.example", "192.0.2.1 a.example"),
        ("from by (unknown [IPv6:2001:db8::1]) (using TLSv1.3) by mx.example", "2001:db8::1"),
        ("from a.example (bo@c.example); 5 Jan 2026 09:00:00", "a.example"),
        ("by mx.example (Postfix, from userid 0)", None),
    ],
)
def test_of_received_only_the_sending_hosts_count(received, hosts):
    assert dict(read_mail(f"Received: {received}\n\n".encode()).headers).get("received") == hosts


@pytest.mark.parametrize(
    ("results", "signals"),
    [
        (
            ["MX.example 1;\n\tspf=Fail smtp.mailfrom=a; dkim=fail; dkim/1 = pass; dmarc=none"],
            {"spf": "fail", "dkim": "pass", "dmarc": "none"},
        ),
        (["mx.example; spf=fail", "mx.example; spf=pass; dkim=pass"], {"spf": "fail"}),
        (["mx.example.evil; spf=pass", "(mx.example) b; spf=pass", "mx.example; none"], {}),
        (['mx.example; spf=fail (a (b); dkim=pass) x="; dmarc=pass"'], {"spf": "fail"}),
        (["mx.example; spf=pass smtp.helo=a; spf=fail smtp.mailfrom=b"], {"spf": "fail"}),
        (["mx.example; spf=invented; arc=pass", ""], {}),
    ],
)
def test_signals_come_from_the_topmost_results_of_the_named_host(results, signals):
    raw = "".join(f"Authentication-Results: {result}\n" for result in results).encode() + MAIL

    assert read_mail(raw, authserv_id="mx.example").signals == signals
    assert read_mail(raw).signals == {}


def report(media_type, *parts):
    head = b"Subject: Fwd\nContent-Type: %b; boundary=%d\n\n" % (media_type, len(parts[-1]))
    delimiter = b"\n--%d" % len(parts[-1])
    return head + b"".join(delimiter + b"\n" + part for part in parts) + delimiter + b"--\n"


ATTACHED = b"Content-Type: message/rfc822\n\n"


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_a_report_gives_each_attached_message_whole(line_end):
    forward = report(b"multipart/mixed", ATTACHED + MAIL)
    other = MAIL.replace(b"lunch", b"tea")
    as_file = (
        b"Content-Type: application/octet-stream\nContent-Transfer-Encoding: base64\n"
        b'Content-Disposition: attachment; filename="spam.EML"\n\n' + base64.encodebytes(other)
    )
    raw = report(b"multipart/mixed", b"\nSpam!", ATTACHED + MAIL, as_file, ATTACHED + forward)

    inner = unwrap_report(raw.replace(b"\n", line_end))

    assert list(map(read_mail, inner)) == list(map(read_mail, [MAIL, other, forward]))


def test_a_report_is_unwrapped_whole_or_refused():
    def carrying(count, mail=MAIL):
        return report(b"multipart/mixed", *[ATTACHED + mail] * count)

    deep = b"".join(
        b"Content-Type: multipart/mixed; boundary=x%d\n\n--x%d\n" % (n, n) for n in range(40)
    )

    assert unwrap_report(carrying(256)) == [MAIL] * 256
    # The parts within an attached message are not the report's.
    assert unwrap_report(carrying(2, carrying(300))) == [carrying(300)] * 2
    with pytest.raises(ValueError, match=r"too many parts.*fewer messages at a time"):
        unwrap_report(carrying(257))
    with pytest.raises(ValueError, match="nested too deeply"):
        unwrap_report(deep + ATTACHED + MAIL)


def test_an_abuse_report_gives_the_reported_message():
    feedback = b"Content-Type: message/feedback-report\n\nFeedback-Type: abuse\n"
    arf = b"multipart/report; report-type=feedback-report"
    headers_only = b"Content-Type: text/rfc822-headers\n\nSubject: a\n"

    assert unwrap_report(report(arf, b"\nA complaint.", feedback, ATTACHED + MAIL)) == [MAIL]
    assert unwrap_report(report(arf, b"\nA complaint.", feedback, headers_only)) == []
    assert unwrap_report(MAIL) == []


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (b"\nVersion: 1\nFeedback-Type: not-spam\n", True),
        (b"\nfeedback-type:\n (RFC 6430) Not-Spam\n", True),
        (b"Content-Transfer-Encoding: base64\n\nRmVlZGJhY2stVHlwZTogbm90LXNwYW0K\n", True),
        (b"\nFeedback-Type: abuse\nUser-Agent: Feedback-Type: not-spam\n", False),
    ],
)
def test_only_the_reports_own_fields_say_that_a_mail_is_not_spam(fields, expected):
    arf, kind = b"multipart/report", b"Content-Type: message/feedback-report\n"
    sent = report(arf, b"\nFeedback-Type: not-spam", kind + fields, ATTACHED + MAIL)

    assert reports_not_spam(sent) == reports_not_spam(sent.replace(b"\n", b"\r\n")) == expected
    assert not reports_not_spam(ATTACHED + sent)


def test_a_long_mail_has_the_identity_that_its_definition_gives():
    body = b"pills now\n" * 20_000 + b"end"
    expected = blake3(b"mail\n\n\n\nhi\n" + body).digest(16)

    assert read_mail(b"Subject: hi\n\n \n" + body + b"\x0b\n\n").identity == expected
