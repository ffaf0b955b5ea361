"""Text and links are read as a person meets them, however they were written down."""

import base64
import json
from pathlib import Path
from urllib.parse import quote

import pytest

from postprior_model.mail import read_mail, read_text
from postprior_model.tokens import Tokenizer

FOLDER = Path(__file__).parent / "modern_cases"
CASES = json.loads((FOLDER / "cases.json").read_text(encoding="utf-8"))
LRE, RLE, PDF, LRO, RLO, LRI, RLI, PDI, RLM = (
    "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2069\u200f"
)
LURE = "https://lure.example.net/in"
QUOTED = quote(LURE, safe="")


def read(media_type, body):
    return read_mail(f"Content-Type: {media_type}; charset=utf-8\n\n{body}".encode())


def alternative(plain):
    return read(
        "multipart/alternative; boundary=b",
        f"--b\nContent-Type: text/plain\n\n{plain}\n--b\nContent-Type: text/html\n\n",
    )


def b64(text):
    return base64.urlsafe_b64encode(text.encode()).decode().rstrip("=")


@pytest.mark.parametrize("name", CASES)
def test_a_case_yields_its_tokens(name):
    message = read_mail((FOLDER / name).read_bytes())
    tokens = {text.lower() for text in Tokenizer().describe(message).values()}

    assert set(CASES[name]["must_contain"]) <= tokens
    assert not set(CASES[name]["must_not_contain"]) & tokens


@pytest.mark.parametrize(
    ("name", "identity"),
    [
        ("utf7.eml", "8d9345c3819d68440c3c6401a312b7ab"),
        ("utf8-subject-latin1-body.eml", "910421c1409173544102c1d4e5be4ee8"),
    ],
)
def test_a_subject_that_format_1_misread_keeps_its_identity(name, identity):
    assert read_mail((FOLDER / name).read_bytes()).identity.hex() == identity


@pytest.mark.parametrize(
    ("subject", "charset", "expected"),
    [
        ("Скидка".encode(), "koi8-r", "Скидка"),
        ("Скидка".encode("koi8-r"), "koi8-r", "Скидка"),
        ("Grüße aus München".encode("latin-1"), "utf-8", "Grüße aus München"),
        ("Grüße =?iso-8859-1?q?M=FCnchen?=".encode(), "utf-16", "Grüße München"),
        (b"C++ +APY- =?utf-8?q?a?=", "utf-7", "C++ +APY- a"),
        (b"=?UTF-7?Q?Gr+APw?= =?utf-7?Q?n?=", "utf-8", "Grün"),
        (b"=?utf-7?Q?+2D0-a?=", "utf-8", "\ufffda"),
        (b"=?hz-gb-2312?b?%b?=" % base64.b64encode("免费".encode("hz")), "utf-8", "免费"),
        (b"=?iso-2022-kr?b?%b?=" % base64.b64encode("무료".encode("iso2022_kr")), "utf-8", "무료"),
        (f"Your {RLO}drowssap".encode(), "utf-8", "Your password"),
    ],
)
def test_a_header_is_read_in_its_own_charset(subject, charset, expected):
    head = b"Subject: %b\nFrom: %b\nContent-Type: text/plain; charset=%b\n\n"
    message = read_mail(head % (subject, subject, charset.encode()))

    assert (message.subject, message.headers) == (expected, (("from", expected),))


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (f"a {RLO}drowssap ruoy{PDF} b", "a your password b"),
        (f"pa{RLO}owss{PDF}rd", "password"),
        (f"{RLO}drowssap\nnext line", "password\nnext line"),
        (f"{RLO}dr{LRO}sswo{PDF}ap{PDF}", "password"),
        (f"{RLO}d{LRO}s{RLO}ows{PDF}r{PDF}ap", "password"),
        (f"{RLO}drow{PDF}{RLO}ssap{PDF}", "password"),
        (f"{RLO}drow{LRE}pass{PDF}{PDF}", "password"),
        (f"{RLI}{RLO}ssap{PDI}word", "password"),
        (f"{RLI}{LRI}word{PDI}{LRI}pass{PDI}{PDI}", "password"),
        (f"{RLO}{LRI}word{PDI} {LRI}pass{PDI}{PDF}", "pass word"),
        (f"{RLE}word{RLM}pass{PDF}", f"pass{RLM}word"),
        (f"{RLE}your password{PDF} {PDF}{PDI}now", "your password now"),
        (f"{RLO}0081 llac{PDF}", "call 1800"),
        (f"{RLO}שלום עולם{PDF}", "שלום עולם"),
        (f"{LRO}םלוע םולש{PDF}", "שלום עולם"),
        (f"{RLE}שלום Ann עולם{PDF}", f"{RLE}שלום Ann עולם{PDF}"),
    ],
)
def test_text_is_read_in_the_order_that_it_is_shown(written, expected):
    assert read("text/plain", written).body == read_text(written).body == expected


@pytest.mark.parametrize(
    "markup",
    [
        "&#8238;drowssap\n<b>ruoy</b>&#x202c; now",
        "<bdo dir=rtl>drowssap\n<b>ru</b>oy</bdo> now",
        "your <bdo dir=rtl>ssap</bdo><bdo dir=RTL>drow</bdo> now",
        "your <bdo dir=rtl>dr<bdo dir=ltr>sswo</bdo>ap</bdo> now",
        "<bdo dir=rtl>ruoy<br>drowssap</bdo><p>now",
        "<p style='unicode-bidi:bidi-override;direction:rtl'>drowssap ruoy<p>now",
        "<style>i{unicode-bidi:isolate-override}</style><p dir=rtl><i>drowssap ruoy</i></p>now",
        "<p dir=rtl>your password</p><b style=unicode-bidi:bidi-override>now</b>",
        "your<i hidden>&#8238;</i> password now",
    ],
)
def test_html_is_read_in_the_order_that_it_is_shown(markup):
    assert read("text/html", markup).body.split() == ["your", "password", "now"]


@pytest.mark.parametrize(
    ("parameters", "body", "expected"),
    [
        ('Format="Flowed"; DelSp=Yes', "pa \nss \n word  \nnow\nend", "password now\nend"),
        ("format=flowed; delsp=yes", ">> pass \n>> word \n> new", ">> password \n> new"),
        ("format=flowed; delsp=yes", "bye \n-- \nAnn", "bye \n-- \nAnn"),
        ("format=flowed", "pass \nword", "pass \nword"),
        ("delsp=yes", "pass \nword", "pass \nword"),
    ],
)
def test_flowed_lines_are_joined(parameters, body, expected):
    assert read(f"text/plain; {parameters}", body).body == expected


@pytest.mark.parametrize(
    "pasted",
    [
        "<!DOCTYPE html><table cellpadding=0\n width='9'><tr><td nowrap>Claim<br/>your vou<b>cher",
        'Claim&nbsp;your <span style="color:red">voucher</span><o:p></o:p>',
        "<style>body, .a > p {margin:0; color:red}</style>Claim your voucher",
        "Claim your @media screen and (max-width:600px) { td.a{width:100% !important} } voucher",
        "#outlook a {padding:0}\n* {-webkit-text-size-adjust:none;}\nClaim your voucher",
        "<!--[if mso]><p style=display:none>Claim your voucher</p><![endif]-->",
    ],
)
def test_markup_in_a_plain_alternative_is_a_fact_and_no_words(pasted):
    message = alternative(pasted)

    assert message.body.split() == ["Claim", "your", "voucher"]
    assert "text:markup" in message.structure


@pytest.mark.parametrize("text", ["Ann <a@example.org> <http://a.example> 1 < 2", "f() { x: 1 }"])
def test_other_brackets_are_no_markup(text):
    assert alternative(text).body.strip() == text


def test_a_shown_text_keeps_the_markup_that_it_discusses_and_hides_no_words_in_it():
    assert read("text/plain", "Use <table border=0>").body == "Use <table border=0>"

    message = read("text/plain", f"<html><a href={LURE}><!-- one --> <title>two <a three>")
    assert message.body.split() == ["<!--", "one", "-->", "two", "<a", "three>"]
    assert message.links == (LURE,)


WRAPPED = {
    "safe links": f"https://eur01.safelinks.protection.outlook.com/?url={QUOTED}&data=05%7C",
    "google": f"https://www.google.com/url?q={LURE}&sa=D",
    "google amp": "https://www.google.com/amp/s/lure.example.net/in",
    "amp cache": "https://lure-example-net.cdn.ampproject.org/c/s/lure.example.net/in",
    "google translate": "https://lure-example-net.translate.goog/in",
    "image proxy": f"https://ci3.googleusercontent.com/meips/AD=s0-d-e1-ft#{LURE}",
    "proofpoint 2": "https://urldefense.proofpoint.com/v2/url?u=https-3A__lure.example.net_in&d=D",
    "proofpoint 3": "https://urldefense.com/v3/__https:/lure.example.net__;!!AbC$",
    "check point": "https://protect.checkpoint.com/v2/___https://lure.example.net___.YzJ1",
    "mimecast": "https://protect-eu.mimecast.com/s/AbC?domain=lure.example.net",
    "cisco": f"https://secure-web.cisco.com/1AbC/{QUOTED}",
    "amazon": "https://a.r.us-east-1.awstrack.me/L0/https:%2F%2Flure.example.net%2Fin/1/0100",
    "postmark": "https://click.pstmrk.it/3s/lure.example.net%2Fin/AbC",
    "yahoo": f"https://r.search.yahoo.com/_ylt=A/RU={QUOTED.lower()}/RK=2",
    "bing": f"https://www.bing.com/ck/a?!&&p=1&u=a1{b64(LURE)}&ntb=1",
    "mandrill": "https://mandrillapp.com/track/click/1/a?p="
    + b64(json.dumps({"p": json.dumps({"url": LURE}).replace("/", "\\/")})),
    "after a decoy": f"https://a.example/?from=https://b.example&to={QUOTED}",
    "twice encoded": f"https://a.example/r?to={quote(QUOTED)}",
    "wholly encoded": "https://a.example/r?to=" + "".join(f"%{byte:x}" for byte in LURE.encode()),
    "no scheme": "https://a.example/r?next=//lure.example.net/in",
}


def hosts(message):
    return [link.split("/")[2] for link in message.links]


@pytest.mark.parametrize("name", WRAPPED)
def test_a_wrapped_link_gives_its_wrapper_and_its_target(name):
    link, wrapper = WRAPPED[name], WRAPPED[name].split("/")[2]
    nested = f"https://outer.example/?url={quote(link, safe='')}"

    found = hosts(read("text/html", f'<a href="{link}">'))
    assert (found[0], found[-1]) == (wrapper, "lure.example.net")
    assert hosts(read("text/html", f'<a href="{nested}">')) == ["outer.example", *found]
    assert hosts(read("text/plain", f"See <{link}> now"))[-1] == "lure.example.net"


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("https://%6c%75re%2Eexample.net/in", LURE),
        ("https://ｌｕｒｅ。exa\u00admple．ne\u200bt/in", LURE),
        ("https://%E2%93%9Bure.example.net/in", LURE),
        (f"https://bank.example{'%20' * 300}@lure.example.net/in", LURE),
        ("https:lure.example.net/in", LURE),
        ("https:\\\\/lure.example.net/in", LURE),
        ("http://3221225991:81/", "http://192.0.2.7:81/"),
        ("http://0xC0.0.01007/", "http://192.0.2.7/"),
        ("http://0300.0.2.7/", "http://192.0.2.7/"),
        ("http://xn--mnchen-3ya.example/", "http://münchen.example"),
    ],
)
def test_an_encoded_host_is_read_as_a_browser_reads_it(written, expected):
    assert read("text/html", f'<a href="{written}">').links[-1] == expected


@pytest.mark.parametrize(
    "link",
    [
        "https://a.example/?url=index.html&q=a%20b&to=ann.lee@b.example",
        "https://a.example/amp/story.html",
        "https://a.example%2Fb.example/",
        "http://[2001:db8::1]:80/%41",
        "http://300.1.2/",
        "http://1.2.3.4.5/",
        "http://xn--/",
    ],
)
def test_another_link_stays_as_it_is(link):
    assert read("text/html", f'<a href="{link}">').links == (link,)
    assert read("text/plain", link).links == ()


@pytest.mark.parametrize(
    ("attributes", "links"),
    [
        (f"http-equiv=refresh content='0;url={LURE}'", (LURE,)),
        (f"content=\" 1.5 , URL = '{LURE}' \" HTTP-EQUIV=Refresh", (LURE,)),
        (f"http-equiv=refresh content='0; {LURE}'", (LURE,)),
        ("http-equiv=refresh content=30", ()),
        (f"name=url content={LURE}", ()),
    ],
)
def test_a_refresh_is_a_link(attributes, links):
    assert read("text/html", f"<div hidden><meta {attributes}>").links == links
