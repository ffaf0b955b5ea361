"""HTML is read as a mail client shows it."""

import html
from html.entities import html5

import pytest

from postprior_model.mail import read_mail


def read(markup):
    return read_mail(f"Content-Type: text/html; charset=utf-8\n\n{markup}".encode())


HIDING_STYLES = [
    "display:none",
    "DISPLAY : None !important; display:block",
    "display:/* */none",
    "display&#58;none",
    "visibility:hidden",
    "opacity:0",
    "font-size:0",
    "font-size:1px",
    "font-size:.01em",
    "font:italic 700 0/0 serif",
    "color:#fff",
    "color:#FEFEFE",
    "color:transparent",
    "color:rgba(0, 0, 0, 0)",
    "color:rgb(0,0,128);background:navy",
    "max-height:0;overflow:hidden",
    "position:absolute;left:-9999px;top:0",
    "text-indent:-100em",
]


@pytest.mark.parametrize(
    "markup",
    [f'<div style="{style}">no <b>no</b></div>' for style in HIDING_STYLES]
    + [f"<style>.x{{{s}}}</style><p class='a x'>no</p>" for s in HIDING_STYLES if "&" not in s]
    + [
        "<p hidden>no</p>",
        "<template>no</template>",
        "<font color=white>no</font>",
        "<table bgcolor=000080><tr><td><font color=navy>no</table>",
        "<div hidden><p style='display:block;visibility:visible'>no</div>",
        "<div hidden><table><tr><td></div>no</table></div>",
        "<style><!-- a, #x {display:none} --></style><i id=x>no</i>",
        "<style>i.x{display:none} .x{display:inline}</style><i class=x>no</i>",
        "<style>.y{display:block} .x{display:none}</style><i class='x y'>no</i>",
        "<style>@media screen{.x{display:none}}</style><i class=x>no</i>",
        "<i class=x>no</i><style>.x{display:none}</style>",
        "<style>"
        + "".join(f".c{n}{{opacity:0}}" for n in range(900))
        + "</style><i class=c899>no</i>",
    ],
    ids=lambda markup: markup[:80],
)
def test_hidden_text_is_a_fact_and_no_words(markup):
    message = read(f"one {markup} two")

    assert message.body.split() == ["one", "two"]
    assert message.structure == ("type:text/html", "html:hidden")


@pytest.mark.parametrize(
    "markup",
    [
        '<div style="font-size:0">&nbsp;<div style="font-size:14px">news</div></div>',
        '<style>.c p{font-size:1rem}</style><div class=c style="font-size:0"><p>news</div>',
        '<div style="font-size:0"><table><tr><td>news</table></div>',
        '<div style="font-size:0"><font size=2>news</font></div>',
        '<div style="visibility:hidden"><p style="visibility:visible">news</div>',
        "<body bgcolor=black text=white>news",
        '<table><tr><td background="sky.jpg"><font color=white>news</table>',
        '<p style="color:#fff;background:#fff url(sky.jpg)">news',
        '<p style="color:#fff;background-color:rebeccapurple">news',
        "<style>.bar td{background:#036}</style><table class=bar><td style=color:#fff>news",
        "<font color=white><a href=x>news</a></font>",
        "<body text=white><p><font color=black><p>news",
        "<style>@media (max-width:600px){.x{display:none}}</style><p class=x>news",
        "<style>.x{display:none} div>.x{display:block}</style><div><p class=x>news",
        "<style>.x{display:none}</style><p class=x style=display:block>news",
        "<style>.x:hover{display:none} b.x{display:none}</style><p class=x>news",
        "<p style=\"font-family:';display:none;'\">news",
        '<p style="" style="display:none">news',
        '<p style="height:0">news',
        '<p style="font-size:80%;opacity:.5;color:#ccc">news',
        "<p hidden><p>news",
        "<ul><li hidden><li>news",
        "<table><tr><td hidden><td>news",
        "<table><tr><td><span hidden></td></tr></table>news",
        "<table hidden>news</table>",
        "<td hidden>news",
        "<img hidden>news",
        "<!-->news",
        "<!--#rotate>news<!-- >",
        "<!-- a --!>news",
        "<script>'</scripts>'</SCRIPT >news",
    ],
)
def test_text_that_shows_is_kept(markup):
    message = read(markup)

    assert message.body.split() == ["news"]
    assert "html:hidden" not in message.structure


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("pi<span hidden>x</span>l<zz></zz>ls", "pills"),
        ("pi<div hidden>x</div>lls", "pills"),
        ("pi<span style=font-size:0>x</span>lls", "pills"),
        ("<div style=display:inline>pi</div>lls", "pills"),
        ("buy<font color=white>x</font>pills", "buy pills"),
        ("a<br>b<p>c</p>d&nbsp;e", "a b c d e"),
        ("1 < 2 <3 AT&T", "1 < 2 <3 AT&T"),
        ("a<img alt='b &amp; c'>d<img alt=no width=1 height=1>", "a b & c d"),
    ],
)
def test_words_part_where_a_reader_sees_them_part(markup, expected):
    assert read(markup).body.split() == expected.split()


def test_references_are_read_as_the_standard_library_reads_them():
    named = [f"&{name}" for name, text in html5.items() if len(text) == 1]
    odd = ["&#65", "&#x1F600;", "&#150;", "&#0;", "&#xD800;", "&#99999999999;", "&#;", "&notit;"]
    markup = " ".join(named + odd)

    assert read(markup).body.split() == html.unescape(markup).split()


def test_links_are_the_distinct_targets_that_a_reader_meets():
    message = read(
        '<a href=" https://a.example/?x=1&amp;y=2&copy=3\n4"><img src=https://b.example/i.gif></a>'
        '<img src=https://b.example/i.gif><img src="data:image/png;base64,AAAA"><a href=#top></a>'
        '<div hidden><a href="https://hidden.example">x</a></div><form action="//c.example">'
    )

    assert message.links == (
        "https://a.example/?x=1&y=2&copy=34",
        "https://b.example/i.gif",
        "data:image/png",
        "//c.example",
    )
    assert message.body.strip() == ""


def test_alternative_text_is_no_room_for_stuffing():
    assert len(read(f"<img alt='{'minutes ' * 500}'>").body.split()) == 32
