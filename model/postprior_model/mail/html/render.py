"""One pass over HTML that keeps the visible text, the alternative text and the links."""

from postprior_model.kernels import kernel, step
from postprior_model.kernels.gil import release_gil, retake_gil
from postprior_model.mail.compiled import View, copy, find, scratch, view
from postprior_model.mail.html import elements
from postprior_model.mail.html import style as css
from postprior_model.mail.html.ancestry import apply_chains
from postprior_model.mail.html.attributes import (
    IS_CONDITIONAL,
    Span,
    next_attribute,
    read_attributes,
)
from postprior_model.mail.html.css_values import UNKNOWN
from postprior_model.mail.html.elements import TAGS
from postprior_model.mail.html.entities import read_reference, write_utf8
from postprior_model.mail.html.style import STYLE_SIZE
from postprior_model.mail.html.style_sheet import clear, has_chains, new_sheet, read_sheet
from postprior_model.mail.limits import MAX_ALT_BYTES, MAX_LINK_BYTES, MAX_SELECTORS
from postprior_model.mail.scanning import (
    AMPERSAND,
    BANG,
    COLON,
    COMMA,
    DASH,
    FOLD,
    GREATER,
    HASH,
    LESS,
    LF,
    QUESTION,
    SEMICOLON,
    SLASH,
    SPACE,
    Table,
    extend_key,
    is_letter,
    is_space,
    key_of,
    peek,
    phrase,
    skip_space,
    starts_with,
)

_HIDDEN_TEXT, _TOO_DEEP, _TOO_MANY_RULES, _HAS_SHEET, _LATE_SHEET, _DOCTYPE = 1, 2, 4, 8, 16, 32
_FACTS = {_HIDDEN_TEXT: "html:hidden", _TOO_DEEP: "limit:elements", _TOO_MANY_RULES: "limit:styles"}
_ANY_FACT = sum(_FACTS)
_COMMENT, _DOCTYPE_TAG = phrase("<!--"), phrase("<!doctype")
_DATA_LINK, _PART_LINK = phrase("data:"), phrase("cid:")
_INPUT = key_of("input")  # a button may be an image


def render_html(html: bytes, links: list[str], facts: list[str]) -> bytearray:
    """The text that a reader sees of `html`, both in UTF-8. Adds to `links` and `facts`."""
    size = len(html)
    text, targets = bytearray(size + 2), bytearray(size + 1)
    sheet, stack = new_sheet(16 + size // 256), elements.new_stack(size)

    def scan(flags: int) -> tuple[int, int, int]:
        # References in attributes are resolved in place, so each scan gets a copy.
        return _render(bytearray(html), flags, sheet, stack, text, targets)

    text_size, targets_size, flags = scan(0)
    if flags & _TOO_MANY_RULES and len(largest := new_sheet(MAX_SELECTORS)) > len(sheet):
        sheet = largest
        text_size, targets_size, flags = scan(0)
    if flags & _LATE_SHEET:
        # A style sheet also rules what came before it. This time it is known from the start.
        text_size, targets_size, flags = scan(_HAS_SHEET | flags & _TOO_MANY_RULES)
    if flags & _ANY_FACT:
        facts += [fact for flag, fact in _FACTS.items() if flags & flag]
    if targets_size:
        links += targets[: targets_size - 1].decode("utf-8", "replace").split("\n")
    del text[text_size:]
    return text


@kernel()
def _render(
    source: bytearray,
    flags: int,
    rules: Table,
    rows: Table,
    text_out: bytearray,
    links_out: bytearray,
) -> tuple[int, int, int]:
    """Write the text, and the links a line each. Gives their lengths and the flags."""
    html, text, links = view(source), view(text_out), view(links_out)
    sheet, stack = view(rules), view(rows)
    # For each tag, `innermost` holds the row of its innermost open element.
    style, innermost = scratch(STYLE_SIZE), scratch(TAGS)
    elements.open_page(stack)
    size = len(html)
    released = release_gil(size)
    at = written = links_written = depth = 0
    comments_end, reads_sheets = True, not flags & _HAS_SHEET
    while at < size:
        following = peek(html, at + 1, size)
        if html[at] != LESS or not (is_letter(following) or following in (SLASH, BANG, QUESTION)):
            at, longer = _copy_text(html, at, text, written)
            if longer == written:
                continue
            fate = elements.fate_of_text(stack, elements.holder(stack, innermost, depth))
            if fate == elements.SEEN:
                written = longer
            else:
                flags |= _HIDDEN_TEXT if longer > written + 1 or text[written] > SPACE else 0
                written = _separate(text, written, SPACE) if fate == elements.BLANK else written
        elif is_letter(following):
            key, name_end = _tag_name(html, at + 1)
            tag = elements.tag_of(key)
            clear(style, STYLE_SIZE)
            if tag == elements.TABLE and not flags & _DOCTYPE:
                # In quirks mode a table does not inherit the looks of the text around it.
                css.declare(style, css.FONT_SIZE, css.ABSOLUTE | css.MEDIUM, css.ATTRIBUTE_RANK)
                css.declare(style, css.COLOUR, UNKNOWN, css.ATTRIBUTE_RANK)
            name, has_sheet = (key, name_end - at - 1), flags & _HAS_SHEET != 0
            at, link, alt = read_attributes(html, name_end, tag, key, sheet, has_sheet, style)
            if tag & elements.RAW_TEXT:
                start, at = at, _end_of_raw_text(html, at, name)
                if tag == elements.STYLE and reads_sheets:
                    clear(sheet, 0 if has_sheet else len(sheet))
                    fitted = read_sheet(html, start, at, not style[IS_CONDITIONAL], sheet, style)
                    flags |= 0 if fitted else _TOO_MANY_RULES
                    is_late = written > 0 or elements.is_within_content(stack, depth)
                    flags |= _HAS_SHEET | (_LATE_SHEET if is_late else 0)
                if tag != elements.FRAME:
                    continue
                flags |= _HIDDEN_TEXT if skip_space(html, start, at) < at else 0
            if elements.SVG <= tag <= elements.METADATA and html[at - 2] == SLASH:
                continue  # in a drawing, "/>" closes the element
            if elements.is_ignored(innermost, tag):
                written = _separate(text, written, SPACE)
                continue
            flags |= _TOO_DEEP if elements.is_full(depth) else 0
            depth = elements.close_implied(stack, innermost, depth, tag)
            parent = depth if tag & elements.IN_TABLE else elements.holder(stack, innermost, depth)
            if has_sheet and has_chains(sheet):
                apply_chains(sheet, stack, parent, elements.next_row(depth), tag, style)
            else:
                elements.reach_nothing(stack, elements.next_row(depth))
            depth = elements.open_element(stack, innermost, depth, parent, tag, style)
            if elements.breaks_line(stack, depth):
                written = _separate(text, written, LF)
            if elements.is_shown(stack, depth):
                links_written = _copy_link(html, link, links, links_written)
                if (tag == elements.IMG or key == _INPUT) and not elements.has_no_area(style):
                    written = _copy_alt(html, alt, text, written)
            if tag & elements.VOID:
                depth = elements.pop(stack, innermost, depth)
        elif following == SLASH and is_letter(peek(html, at + 2, size)):
            key, at = _tag_name(html, at + 2)
            tag = elements.tag_of(key)
            if peek(html, at, size) == GREATER:
                key, at = -1, at + 1
            while key >= 0:
                key, _, _, at = next_attribute(html, at)
            before, depth = depth, elements.close(stack, innermost, depth, tag)
            # Browsers take a stray </p> or </br> for a line break.
            is_stray_break = tag == elements.P or (tag & elements.VOID and tag & elements.BREAKS)
            if elements.broke_line(stack, depth) if depth < before else is_stray_break:
                written = _separate(text, written, LF)
        elif comments_end and starts_with(html, at, size, _COMMENT):
            # Some clients end an unclosed comment at the next ">", and show the rest.
            after = _end_of_comment(html, at)
            comments_end = after <= size
            at = after if comments_end else at
        else:
            flags |= _DOCTYPE if starts_with(html, at, size, _DOCTYPE_TAG) else 0
            at = find(html, GREATER, at, size) + 1
    retake_gil(released)
    return written, links_written, flags


@step
def _tag_name(html: View, at: int) -> tuple[int, int]:
    key = 0
    while at < len(html) and html[at] not in (GREATER, SLASH) and not is_space(html[at]):
        key = extend_key(key, html[at] | FOLD)
        at += 1
    return key, at


@step
def _end_of_comment(html: View, start: int) -> int:
    """Past the end of `html` if the comment is never closed."""
    at = find(html, GREATER, start + 4, len(html))
    while at < len(html):
        dashes = at - 1 if html[at - 1] == BANG and at > start + 6 else at
        if html[dashes - 1] == DASH and html[dashes - 2] == DASH:
            break
        at = find(html, GREATER, at + 1, len(html))
    return at + 1


@step
def _end_of_raw_text(html: View, at: int, name: tuple[int, int]) -> int:
    size = len(html)
    at = find(html, LESS, at, size)
    while at < size:
        if peek(html, at + 1, size) == SLASH and starts_with(html, at + 2, size, name):
            after = peek(html, at + 2 + name[1], size)
            if after in (GREATER, SLASH) or is_space(after):
                break
        at = find(html, LESS, at + 1, size)
    return at


@step
def _copy_text(html: View, at: int, text: View, written: int) -> tuple[int, int]:
    """Append the text up to the next `<`. Gives where that is, and the new length of `text`."""
    end = find(html, LESS, at + 1, len(html))
    after_space = written == 0 or text[written - 1] <= SPACE
    while at < end:
        byte = html[at]
        at += 1
        if byte == AMPERSAND:
            character, at = read_reference(html, at - 1, end, False)
            if character > SPACE:
                written, after_space = write_utf8(character, text, written), False
                continue
            byte = SPACE
        if byte > SPACE:
            text[written] = byte
            written, after_space = written + 1, False
        elif not after_space and is_space(byte):
            text[written] = LF if byte == LF else SPACE
            written, after_space = written + 1, True
    return at, written


@step
def _separate(text: View, written: int, separator: int) -> int:
    if written and text[written - 1] > SPACE:
        text[written] = separator
        return written + 1
    if written and separator == LF:
        text[written - 1] = LF
    return written


@step
def _copy_alt(html: View, alt: Span, text: View, written: int) -> int:
    start, end = alt
    if start == end:
        return written
    if end - start > MAX_ALT_BYTES:
        end = start + MAX_ALT_BYTES
        while end > start and html[end] > SPACE:
            end -= 1
    return _separate(text, copy(html, start, end, text, _separate(text, written, SPACE)), SPACE)


@step
def _copy_link(html: View, link: Span, links: View, written: int) -> int:
    start, end = link
    if start == end or html[start] == HASH:
        return written
    # What follows these two schemes is a blob or a random name.
    if starts_with(html, start, end, _DATA_LINK):
        end = min(find(html, SEMICOLON, start, end), find(html, COMMA, start, end))
    elif starts_with(html, start, end, _PART_LINK):
        end = find(html, COLON, start, end) + 1
    limit = written + MAX_LINK_BYTES
    for at in range(start, end):
        # Browsers drop line breaks and tabs from a link.
        if html[at] >= SPACE and written < limit:
            links[written] = html[at]
            written += 1
    links[written] = LF
    return written + 1
