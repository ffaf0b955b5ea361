"""Reads the attributes of a start tag into a style, a link and alternative text."""

from postprior_model.kernels import inlined_step, step
from postprior_model.mail.compiled import View, find
from postprior_model.mail.html import style as css
from postprior_model.mail.html.css_values import UNKNOWN, read_colour, read_length
from postprior_model.mail.html.elements import BODY, DIALOG, FONT, IMG, IN_TABLE, STYLE, TABLE, A
from postprior_model.mail.html.entities import resolve_attribute
from postprior_model.mail.html.style import ATTRIBUTE_RANK, declare
from postprior_model.mail.html.style_sheet import ANY, USUAL_MEDIA, apply_rule, selector_key
from postprior_model.mail.scanning import (
    APOSTROPHE,
    DOT,
    EQUALS,
    FOLD,
    GREATER,
    HASH,
    QUOTE,
    SLASH,
    extend_key,
    is_space,
    key_at,
    key_of,
    look_up,
    name_table,
    peek,
    skip_space,
    trim_space,
)

_STYLE, _CLASS, _ID, _HIDDEN, _LINK, _ALT, _COLOR, _TEXT = range(1, 9)
_BGCOLOR, _BACKGROUND, _SIZE, _WIDTH, _HEIGHT, _OPEN, _MEDIA = range(9, 16)
_ATTRIBUTES = name_table(
    {
        "style": _STYLE,
        "class": _CLASS,
        "id": _ID,
        "hidden": _HIDDEN,
        "href src action": _LINK,
        "alt": _ALT,
        "color": _COLOR,
        "text": _TEXT,
        "bgcolor": _BGCOLOR,
        "background": _BACKGROUND,
        "size": _SIZE,
        "width": _WIDTH,
        "height": _HEIGHT,
        "open": _OPEN,
        "media": _MEDIA,
    }
)
IS_CONDITIONAL = 0
"""The place in the style of a `<style>` element that is set if it is for some media only."""
_LINK_ATTRIBUTE_BY_TAG = name_table(
    {
        "a area base": key_of("href"),
        "img image iframe frame embed": key_of("src"),
        "form": key_of("action"),
    }
)

Span = tuple[int, int]


@step
def read_attributes(
    html: View, at: int, tag: int, tag_key: int, sheet: View, has_sheet: bool, style: View
) -> tuple[int, Span, Span]:
    """Fill `style`. Gives the end of the tag, and where its link and its alternative text are."""
    link = alt = (0, 0)
    seen = 0
    if has_sheet:
        _apply_rules(sheet, tag_key, ANY, ANY, style)
    while True:
        key, start, end, at = next_attribute(html, at)
        if key < 0:
            if tag == DIALOG and not seen >> _OPEN & 1:
                declare(style, css.DISPLAY, css.HIDES, ATTRIBUTE_RANK)
            return at, link, alt
        attribute = look_up(_ATTRIBUTES, key)
        if attribute == _LINK and key != look_up(_LINK_ATTRIBUTE_BY_TAG, tag_key):
            continue
        if not attribute or not _may_matter(attribute, tag, has_sheet):
            continue
        if seen >> attribute & 1:
            continue  # of two with one name, browsers take the first
        seen |= 1 << attribute
        end = trim_space(html, start, resolve_attribute(html, start, end))
        start = skip_space(html, start, end)
        if attribute == _STYLE:
            css.read_declarations(html, start, end, style, css.INLINE_RANK, True)
        elif attribute == _LINK:
            link = (start, end)
            if tag == A:
                declare(style, css.COLOUR, UNKNOWN, ATTRIBUTE_RANK)
        elif attribute == _ALT:
            alt = (start, end)
        elif attribute not in (_CLASS, _ID):
            _declare_looks(html, start, end, tag, attribute, style)
        else:
            while start < end:
                name_end = start
                while name_end < end and not is_space(html[name_end]):
                    name_end += 1
                sigil = DOT if attribute == _CLASS else HASH
                _apply_rules(sheet, tag_key, sigil, key_at(html, start, name_end), style)
                start = skip_space(html, name_end, end)


@step
def _may_matter(attribute: int, tag: int, has_sheet: bool) -> bool:
    """The commonest attributes seldom do, and then their values need no look."""
    if attribute in (_WIDTH, _HEIGHT):
        return tag == IMG
    return has_sheet or attribute not in (_CLASS, _ID)


@inlined_step
def next_attribute(html: View, at: int) -> tuple[int, int, int, int]:
    """A name's key, the two ends of its value, and where to go on. The key is -1 after the `>`."""
    size = len(html)
    while at < size and (is_space(html[at]) or html[at] == SLASH):
        at += 1
    if at >= size or html[at] == GREATER:
        return -1, at, at, min(at + 1, size)
    key = html[at] | FOLD
    at += 1
    while at < size and html[at] not in (EQUALS, GREATER, SLASH) and not is_space(html[at]):
        key = extend_key(key, html[at] | FOLD)
        at += 1
    at = skip_space(html, at, size)
    if peek(html, at, size) != EQUALS:
        return key, at, at, at
    start = at = skip_space(html, at + 1, size)
    if peek(html, at, size) in (QUOTE, APOSTROPHE):
        end = find(html, html[at], at + 1, size)
        return key, start + 1, end, end + 1
    while at < size and html[at] != GREATER and not is_space(html[at]):
        at += 1
    return key, start, at, at


@step
def _apply_rules(sheet: View, tag_key: int, sigil: int, name: int, style: View) -> None:
    apply_rule(sheet, selector_key(ANY, sigil, name), style)
    apply_rule(sheet, selector_key(tag_key, sigil, name), style)


@step
def _declare_looks(html: View, start: int, end: int, tag: int, attribute: int, style: View) -> None:
    """The attributes that stand for a style, each on the tags where browsers heed it."""
    has_background = tag in (BODY, TABLE) or tag & IN_TABLE != 0
    if attribute == _HIDDEN:
        declare(style, css.DISPLAY, css.HIDES, ATTRIBUTE_RANK)
    elif start == end:
        return
    elif attribute == _MEDIA and tag == STYLE:
        style[IS_CONDITIONAL] = not look_up(USUAL_MEDIA, key_at(html, start, end))
    elif (attribute == _COLOR and tag == FONT) or (attribute == _TEXT and tag == BODY):
        declare(style, css.COLOUR, read_colour(html, start, end), ATTRIBUTE_RANK)
    elif attribute == _BGCOLOR and has_background:
        declare(style, css.BACKGROUND, read_colour(html, start, end), ATTRIBUTE_RANK)
    elif attribute == _BACKGROUND and has_background:
        declare(style, css.IMAGE, UNKNOWN, ATTRIBUTE_RANK)
    elif attribute == _SIZE and tag == FONT:
        declare(style, css.FONT_SIZE, css.ABSOLUTE | css.MEDIUM, ATTRIBUTE_RANK)
    elif attribute in (_WIDTH, _HEIGHT) and read_length(html, start, end)[0] <= 1:
        declare(style, css.WIDTH if attribute == _WIDTH else css.HEIGHT, css.HIDES, ATTRIBUTE_RANK)
