"""The text that a reader would see, from any MIME."""

import base64
import binascii
import json
import quopri
import random
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from postprior_model.mail import read_mail, read_mails, read_text

FOLDER = Path(__file__).parent / "cases"
CASES = json.loads((FOLDER / "cases.json").read_text(encoding="utf-8"))
NOISE = random.Random(1).randbytes(700)
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)


def multipart(subtype, *parts, boundary="b"):
    body = "".join(f"--{boundary}\n{part}\n" for part in parts)
    return f'Content-Type: multipart/{subtype}; boundary="{boundary}"\n\n{body}--{boundary}--\n'


def words(raw):
    return read_mail(raw.encode() if isinstance(raw, str) else raw).body.split()


def encoded(encoding, body):
    head = f"Content-Type: text/plain; charset=utf-8\nContent-Transfer-Encoding: {encoding}\n\n"
    return head.encode() + body


@pytest.mark.parametrize("name", CASES)
def test_a_case_shows_its_words(name):
    message = read_mail((FOLDER / name).read_bytes())
    text = f"{message.subject} {message.body}"

    assert [word for word in CASES[name]["must_contain"] if word not in text] == []
    assert [word for word in CASES[name]["must_not_contain"] if word in text] == []


@seeded
@given(st.text(st.sampled_from("abc =é免\n\t?_"), max_size=200))
def test_transfer_encodings_do_not_change_the_text(text):
    data = text.encode()

    assert words(encoded("base64", base64.encodebytes(data))) == words(encoded("8bit", data))
    assert words(encoded("Quoted-Printable", quopri.encodestring(data))) == text.split()


@pytest.mark.parametrize(
    ("encoding", "body"),
    [
        ("base64", b"Y2hl!YXAg*d2F0\nY2hlcyBub3c"),
        ("base64", b"Y2hlYXAgdw==\nYXRjaGVzIG5vdw==\n"),
        ("base64", b"Y2hlYXAgd2F0Y2hlcyBub3cg\n\nThe list's footer\n"),
        ("base64", b"cheap watches now"),
        ('"quoted-printable" (of course)', b"ch=65ap wat=  \nches n=6fw="),
        ("x-uuencode", b"begin 644 a\n" + binascii.b2a_uu(b"cheap watches now") + b"`\nend\n"),
        ("invented", b"cheap watches now"),
    ],
)
def test_a_damaged_encoding_keeps_its_words(encoding, body):
    assert words(encoded(encoding, body)) == ["cheap", "watches", "now"]


@pytest.mark.parametrize(
    ("text", "charset"),
    [
        ("今天免费领取红包", "gb18030"),
        ("今天免費領取紅包", "big5"),
        ("今日は無料です", "iso-2022-jp"),
        ("今日は無料です", "shift_jis"),
        ("오늘 무료 상담", "euc-kr"),
        ("รับฟรีวันนี้", "tis-620"),
        ("Скидка сегодня", "windows-1251"),
        ("عرض مجاني", "windows-1256"),
        ("free today", "utf-16"),
    ],
)
def test_any_charset_gives_the_same_text(text, charset):
    data = base64.b64encode(text.encode(charset)).decode()
    message = read_mail(
        f"Subject: =?{charset}?B?{data}?=\nContent-Type: text/plain; charset={charset}\n"
        f"Content-Transfer-Encoding: base64\n\n{data}".encode()
    )

    assert (message.subject, message.body) == (text, text)


@pytest.mark.parametrize("charset", ["utf-8", "koi8-r", "cp1251"])
@pytest.mark.parametrize("label", ["", "; charset=us-ascii"])
def test_a_long_text_needs_no_charset_label(charset, label):
    text = "Hello. " * 200 + "Приглашаем вас на выставку самоваров в субботу. " * 100

    assert words(f"Content-Type: text/plain{label}\n\n{text}".encode(charset)) == text.split()


@pytest.mark.parametrize(
    "raw",
    [
        "Content-Type: multipart/mixed; boundary=b\n\n--b\n\none\n--b\n\ntwo",
        "Content-Type: multipart/mixed; boundary=b\n--b \t\none\n--b\ntwo\n--b--",
        "Content-Type: multipart/mixed; boundary=b\n\none two\n",
        "Content-Type: multipart/mixed\n\n--x\nContent-Type: text/plain\n\none two\n--x--",
        'Content-Type: multipart/mixed; x="boundary=c"; BOUNDARY = b\n\nno\n--b\n\none two',
        "Content-Type: multipart/mixed; boundary*0=a; boundary*1=b\n\nno\n--ab\n\none two",
        multipart("mixed", multipart("mixed", "\none"), "\ntwo"),
        multipart("digest", "\nSubject: two\nX-Note: no\n\none"),
        multipart("mixed", "Content-Disposition: attachment\n\ntwo", "\none"),
        multipart("mixed", "\none", "Content-Type: image/gif; name=a.HTML\n\n<b>two</b>"),
        multipart("report", "\none two", "Content-Type: text/rfc822-headers\n\nX-Spam: no"),
        "Subject: no blank line follows\none\ntwo",
        "<html><p>one<p>two",
    ],
)
def test_any_structure_keeps_its_words(raw):
    assert words(raw) == ["one", "two"]


@pytest.mark.parametrize("text", ["Warning: act now\nor lose it", "From Monday on\nwe close"])
def test_a_text_without_headers_is_all_body(text):
    assert read_mail(text.encode()).body == text


def test_parts_become_structure_facts():
    attachment = read_mail((FOLDER / "01-alternative-with-attachment.eml").read_bytes())

    assert attachment.structure == (
        *("type:multipart/mixed", "type:multipart/alternative", "type:text/plain"),
        *("type:text/html", "type:application/pdf", "attachment:reçu.pdf"),
    )


def test_a_plain_decoy_comes_after_the_html_and_cannot_outweigh_it():
    pitch = ["pills"] * 100
    html = "Content-Type: text/html\n\n" + " ".join(pitch)

    read = words(multipart("alternative", "\n" + "minutes " * 1_000_000, html))

    assert read[:100] == pitch
    assert set(read[100:]) == {"minutes"}
    assert len(read) <= 200


BASE64 = base64.encodebytes(NOISE).decode()
UUENCODED = "".join(binascii.b2a_uu(NOISE[at : at + 45]).decode() for at in range(0, 675, 45))


@pytest.mark.parametrize(
    ("blob", "kind"),
    [
        (
            f"-----BEGIN PGP MESSAGE-----\nVersion: GnuPG v2\n\n{BASE64}=njUN\n"
            "-----END PGP MESSAGE-----\n",
            "armour",
        ),
        (BASE64, "base64"),
        ("".join(f"> > {line}\n" for line in BASE64.split()), "base64"),
        (f"begin 644 photo.jpg\n{UUENCODED}", "uuencode"),
    ],
    ids=["armour", "base64", "quoted", "uuencode"],
)
def test_a_blob_leaves_a_fact_and_no_words(blob, kind):
    text = f"Before\n{blob}Best\nafter"

    for message in (read_mail(f"Subject: a\n\n{text}".encode()), read_text(text)):
        assert message.body.split() == ["Before", "Best", "after"]
        assert message.structure == (f"blob:{kind}",)


def test_a_blob_within_a_line_goes():
    assert read_text(f"key {base64.b64encode(NOISE).decode()} mine").body.split() == ["key", "mine"]


@pytest.mark.parametrize(
    "text",
    [
        "https://example.org/archives/gardening/perennials/autumn/planting/guide/index",
        "MAKE MONEY FAST FROM YOUR OWN HOME WITH THIS ONE SIMPLE TRICK",
        "Buy cheap pills\ntoday",
    ],
)
def test_words_stay_even_between_armour_lines(text):
    armoured = f"-----BEGIN PGP MESSAGE-----\n\n{text}\n-----END PGP MESSAGE-----"

    assert read_text(armoured).body.strip() == read_text(text).body == text


@pytest.mark.parametrize("charset", ["utf-8-sig", "utf-16", "gb18030", "iso-2022-jp"])
def test_a_long_text_without_spaces_keeps_its_charset(charset):
    text = "今日は無料です" * 5000
    head = f"Content-Type: text/plain; charset={charset}\nContent-Transfer-Encoding: base64\n\n"

    assert read_mail(head.encode() + base64.encodebytes(text.encode(charset))).body == text


def test_mails_read_together_equal_those_read_alone():
    results = b"Authentication-Results: mx.example; spf=fail\n"
    raws = [path.read_bytes() for path in sorted(FOLDER.glob("*.eml"))]
    raws += [b"", *(results + raw for raw in raws)]

    together = read_mails(raws, authserv_id="mx.example")

    assert together == [read_mail(raw, authserv_id="mx.example") for raw in raws]
    assert any(message.signals for message in together)
