"""The stack of open elements, and how text looks inside each.

It follows the HTML standard's tree construction as far as that decides what is seen. Each tag
remembers its innermost open element, so no step searches the stack.
"""

import numpy as np

from postprior_model.kernels import step
from postprior_model.mail.compiled import View
from postprior_model.mail.html import style as css
from postprior_model.mail.html.css_values import INHERIT, TRANSPARENT, UNKNOWN, WHITE, blends_in
from postprior_model.mail.html.style import HIDES, MEDIUM, SHOWS, value_of
from postprior_model.mail.limits import MAX_OPEN_ELEMENTS
from postprior_model.mail.scanning import Table, look_up, name_table

# A tag is a number below 256, plus its traits. Tags that close one another share a number.
BREAKS, VOID, RAW_TEXT, IN_TABLE, _TAG_MASK = 1 << 8, 1 << 9, 1 << 10, 1 << 11, 255
TAGS = _TAG_MASK + 1
_BLOCKS = (
    "div center blockquote pre form address article aside section header footer main nav figure "
    "figcaption fieldset legend details summary select textarea button marquee"
)
_INLINES = "span b i u s em strong small big sub sup code tt label"
TABLE, P, ITEM, LIST, HEADING, OPTION = (BREAKS | number for number in range(1, 7))
SECTION, ROW, CELL = (BREAKS | IN_TABLE | number for number in range(7, 10))
A, FONT, BODY, ROOT, TEMPLATE = range(10, 15)
IMG, STYLE = VOID | 15, RAW_TEXT | 16
# What a frame holds is for clients that have no frames.
FRAME, DIALOG = VOID | RAW_TEXT | 50, BREAKS | 51
SVG, DESCRIPTION, METADATA = range(52, 55)
_UNKNOWN_TAGS = 128
_BY_NAME = name_table(
    {
        "table": TABLE,
        "tbody thead tfoot": SECTION,
        "tr": ROW,
        "td th caption": CELL,
        "p": P,
        "li dd dt": ITEM,
        "ul ol dl": LIST,
        "h1 h2 h3 h4 h5 h6": HEADING,
        "option": OPTION,
        "a": A,
        "font": FONT,
        "body": BODY,
        "html": ROOT,
        "template datalist": TEMPLATE,
        "iframe noframes noembed": FRAME,
        "dialog": DIALOG,
        "svg": SVG,
        "desc": DESCRIPTION,
        "metadata": METADATA,
        "img image": IMG,
        "style": STYLE,
        "script title": RAW_TEXT | 17,
        "br hr input": VOID | BREAKS | 18,
        "area base col embed frame head link meta param source track wbr": VOID | 19,
    }
    | {name: BREAKS | number for number, name in enumerate(_BLOCKS.split(), 20)}
    | {name: number for number, name in enumerate(_INLINES.split(), 60)}
)

# The columns of the stack. A row goes by the index of its first column; row 0 is the page itself.
_ROW = 10
_TAG, _OUTER, _GONE, _INVISIBLE, _FONT_SIZE, _COLOUR, _BACKGROUND, _BREAKS = range(8)
REACHED, REACHED_ABOVE = 8, 9  # for the selectors that name ancestors
# What becomes of text: it is read, leaves a blank of its size, or takes no room.
SEEN, BLANK, ABSENT = range(3)


def new_stack(html_bytes: int) -> Table:
    return np.empty((min(html_bytes // 3, MAX_OPEN_ELEMENTS) + 3) * _ROW, np.int64)


@step
def open_page(stack: View) -> None:
    for column in range(_ROW):
        stack[column] = 0
    stack[_FONT_SIZE], stack[_COLOUR], stack[_BACKGROUND] = MEDIUM, UNKNOWN, WHITE


@step
def is_within_content(stack: View, depth: int) -> bool:
    return depth > 0 and stack[depth + _TAG] != ROOT


@step
def tag_of(key: int) -> int:
    return look_up(_BY_NAME, key) or _UNKNOWN_TAGS + key % 127


@step
def tag_at(stack: View, row: int) -> int:
    return stack[row + _TAG]


@step
def next_row(depth: int) -> int:
    return depth + _ROW


@step
def reach_nothing(stack: View, row: int) -> None:
    stack[row + REACHED] = stack[row + REACHED_ABOVE] = 0


@step
def is_ignored(innermost: View, tag: int) -> bool:
    """Browsers drop the tags of rows and cells outside a table."""
    return tag & IN_TABLE != 0 and innermost[TABLE & _TAG_MASK] == 0


@step
def close_implied(stack: View, innermost: View, depth: int, tag: int) -> int:
    """Close what the start of `tag` ends, as a cell ends the cell before it. Gives the depth."""
    table = innermost[TABLE & _TAG_MASK]
    if tag & IN_TABLE:
        section = innermost[SECTION & _TAG_MASK] if tag != SECTION else 0
        row = innermost[ROW & _TAG_MASK] if tag == CELL else 0
        return _pop_to(stack, innermost, depth, max(table, section, row))
    if innermost[METADATA] > innermost[SVG] > innermost[DESCRIPTION]:
        # The tags of HTML end a drawing, except within its description.
        is_html = tag & _TAG_MASK < _UNKNOWN_TAGS and tag not in (A, SVG, DESCRIPTION, METADATA)
        depth = close(stack, innermost, depth, SVG) if is_html else depth
    if tag in (A, OPTION) or (tag == HEADING and stack[depth + _TAG] == HEADING):
        depth = close(stack, innermost, depth, tag)
    if tag == ITEM and innermost[ITEM & _TAG_MASK] > innermost[LIST & _TAG_MASK]:
        depth = close(stack, innermost, depth, ITEM)
    if tag & BREAKS and not tag & VOID:
        depth = close(stack, innermost, depth, P)
    if is_full(depth):
        depth = _pop_to(stack, innermost, depth, depth - _ROW)
    return depth


@step
def close(stack: View, innermost: View, depth: int, tag: int) -> int:
    """Close the innermost `tag` and all within it, unless it is outside the current table."""
    row = innermost[tag & _TAG_MASK]
    if row == 0 or row < innermost[TABLE & _TAG_MASK] or tag in (BODY, ROOT):
        return depth
    if row < depth and tag != TABLE and not tag & IN_TABLE:
        # Browsers may open again what this cuts short, so its looks can no longer be trusted.
        for column in (_COLOUR, _BACKGROUND):
            if stack[depth + column] != stack[row + column]:
                stack[row - _ROW + column] = UNKNOWN
        if stack[depth + _FONT_SIZE] > stack[row + _FONT_SIZE]:
            stack[row - _ROW + _FONT_SIZE] = MEDIUM
    return _pop_to(stack, innermost, depth, row - _ROW)


@step
def _pop_to(stack: View, innermost: View, depth: int, row: int) -> int:
    while depth > row:
        innermost[stack[depth + _TAG] & _TAG_MASK] = stack[depth + _OUTER]
        depth -= _ROW
    return depth


@step
def holder(stack: View, innermost: View, depth: int) -> int:
    """The row whose looks new content takes: between a table's cells, that of its parent."""
    if stack[depth + _TAG] in (TABLE, SECTION, ROW):
        return innermost[TABLE & _TAG_MASK] - _ROW
    return depth


@step
def open_element(
    stack: View, innermost: View, depth: int, parent: int, tag: int, style: View
) -> int:
    """Push an element with its declared `style`, and give its row."""
    row = depth + _ROW
    stack[row + _TAG], stack[row + _OUTER] = tag, innermost[tag & _TAG_MASK]
    innermost[tag & _TAG_MASK] = row

    display = value_of(style, css.DISPLAY)
    is_box = display == css.BLOCK or (tag & BREAKS != 0 and display != css.INLINE)
    is_note = tag in (DESCRIPTION, METADATA) and innermost[SVG] > 0
    stack[row + _GONE] = stack[parent + _GONE] or is_note or _is_removed(tag, style, is_box)
    stack[row + _BREAKS] = is_box and not stack[row + _GONE]

    visibility = value_of(style, css.VISIBILITY)
    inherits = visibility not in (HIDES, SHOWS)
    stack[row + _INVISIBLE] = stack[parent + _INVISIBLE] if inherits else visibility == HIDES

    size, inherited = value_of(style, css.FONT_SIZE), stack[parent + _FONT_SIZE]
    if size & css.RELATIVE:
        inherited = min(inherited * (size & css.SIZE_MASK) // MEDIUM, css.SIZE_MASK)
    stack[row + _FONT_SIZE] = size & css.SIZE_MASK if size & css.ABSOLUTE else inherited

    colour, background = value_of(style, css.COLOUR), value_of(style, css.BACKGROUND)
    stack[row + _COLOUR] = stack[parent + _COLOUR] if colour in (0, INHERIT) else colour
    if value_of(style, css.IMAGE) == UNKNOWN:
        background = UNKNOWN
    elif background in (0, INHERIT, TRANSPARENT):
        # An element that is moved may lie on top of anything.
        is_moved = value_of(style, css.POSITION) in (HIDES, css.SHIFTED)
        background = UNKNOWN if is_moved else stack[parent + _BACKGROUND]
    stack[row + _BACKGROUND] = background
    return row


@step
def _is_removed(tag: int, style: View, is_box: bool) -> bool:
    """Whether the element is out of sight with all that it holds, whatever they declare."""
    if tag == TEMPLATE or _hides(style, css.DISPLAY) or _hides(style, css.OPACITY):
        return True
    is_placed = _hides(style, css.POSITION)
    is_moved = is_placed or value_of(style, css.POSITION) == css.SHIFTED
    if is_moved and (_hides(style, css.LEFT) or _hides(style, css.TOP)):
        return True
    if _hides(style, css.CLIP_PATH) or (is_placed and _hides(style, css.CLIP)):
        return True
    if _hides(style, css.TRANSFORM) and (is_box or is_placed or tag == IMG):
        return True  # a stretch of a line cannot be transformed
    if not is_box or tag == TABLE or tag & IN_TABLE:
        return False  # lines and tables grow to fit their text
    is_clipped = _hides(style, css.OVERFLOW) and has_no_area(style)
    return is_clipped or _hides(style, css.INDENT)


@step
def has_no_area(style: View) -> bool:
    is_flat = _hides(style, css.HEIGHT) or _hides(style, css.MAX_HEIGHT)
    return is_flat or _hides(style, css.WIDTH) or _hides(style, css.MAX_WIDTH)


@step
def _hides(style: View, place: int) -> bool:
    return value_of(style, place) == HIDES


@step
def is_full(depth: int) -> bool:
    return depth >= MAX_OPEN_ELEMENTS * _ROW


@step
def breaks_line(stack: View, row: int) -> bool:
    return stack[row + _BREAKS] != 0


@step
def broke_line(stack: View, depth: int) -> bool:
    """Whether the element that has just been closed, down to `depth`, ends a line."""
    return breaks_line(stack, depth + _ROW)


@step
def is_shown(stack: View, row: int) -> bool:
    """Whether the element itself is seen, as an image is whatever its font."""
    return not (stack[row + _GONE] or stack[row + _INVISIBLE])


@step
def fate_of_text(stack: View, row: int) -> int:
    if stack[row + _GONE] or stack[row + _FONT_SIZE] < css.MIN_LEGIBLE:
        return ABSENT
    if stack[row + _INVISIBLE] or blends_in(stack[row + _COLOUR], stack[row + _BACKGROUND]):
        return BLANK
    return SEEN


@step
def pop(stack: View, innermost: View, depth: int) -> int:
    return _pop_to(stack, innermost, depth, depth - _ROW)
