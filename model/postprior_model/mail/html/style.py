"""The CSS declarations that decide whether text can be seen.

A style is an array with one number for each property: `rank << 32 | value`, or 0 if nothing is
declared. So the cascade is a maximum.
"""

from postprior_model.kernels import step
from postprior_model.mail.compiled import View, find
from postprior_model.mail.html.css_values import (
    FAINT,
    INHERIT,
    UNKNOWN,
    WHITE,
    blends_in,
    read_colour,
    read_length,
    read_number,
)
from postprior_model.mail.html.shapes import OFF_SCREEN_PIXELS, leaves_nothing
from postprior_model.mail.scanning import (
    APOSTROPHE,
    BANG,
    CLOSE_PAREN,
    COLON,
    OPEN_PAREN,
    PERCENT,
    QUOTE,
    SEMICOLON,
    SLASH,
    SPACE,
    STAR,
    is_space,
    key_at,
    look_up,
    name_table,
    peek,
    trim_space,
)

# Place 0 of a style is free for whoever holds it.
DISPLAY, VISIBILITY, OPACITY, OVERFLOW, POSITION, FONT_SIZE, COLOUR, BACKGROUND = range(1, 9)
IMAGE, HEIGHT, MAX_HEIGHT, WIDTH, MAX_WIDTH, LEFT, TOP, INDENT = range(9, 17)
TRANSFORM, CLIP, CLIP_PATH = range(17, 20)
LINKS = 20  # no property: the bits of the links of selector chains that name this element
STYLE_SIZE = 21
_FONT = 21  # the shorthand that holds a size

# The values of all but colours and sizes. DISPLAY may also be INLINE or BLOCK, POSITION SHIFTED.
HIDES, SHOWS, INLINE, BLOCK, SHIFTED = 1, UNKNOWN, 5, 6, 7
# A font size is ABSOLUTE or RELATIVE, plus tenths of a pixel at a parent's size of MEDIUM.
ABSOLUTE, RELATIVE, SIZE_MASK = 1 << 20, 1 << 21, (1 << 20) - 1
MEDIUM, MIN_LEGIBLE = 160, 30

# Ranks. Those of a style sheet lie between the first two.
ATTRIBUTE_RANK, INLINE_RANK, _IMPORTANT = 1, 1 << 29, 1 << 30

_PROPERTIES = name_table(
    {
        "display": DISPLAY,
        "visibility": VISIBILITY,
        "opacity": OPACITY,
        "overflow overflow-x overflow-y": OVERFLOW,
        "position": POSITION,
        "font-size": FONT_SIZE,
        "font": _FONT,
        "color -webkit-text-fill-color": COLOUR,
        "background background-color": BACKGROUND,
        "background-image": IMAGE,
        "height": HEIGHT,
        "max-height": MAX_HEIGHT,
        "width": WIDTH,
        "max-width": MAX_WIDTH,
        "left": LEFT,
        "top": TOP,
        "text-indent margin-left": INDENT,
        "transform -webkit-transform": TRANSFORM,
        "clip": CLIP,
        "clip-path -webkit-clip-path": CLIP_PATH,
    }
)
_KEYWORDS = name_table({"inherit unset": INHERIT})
_DISPLAYS = name_table({"none": HIDES, "inline contents": INLINE, "block inline-block flex": BLOCK})
_CONCEALING = name_table({"hidden collapse clip": HIDES})
_POSITIONED = name_table({"absolute fixed": HIDES, "relative": SHIFTED})


@step
def value_of(style: View, place: int) -> int:
    return style[place] & 0xFFFF_FFFF


@step
def declare(style: View, place: int, value: int, rank: int) -> None:
    if rank >= style[place] >> 32:
        style[place] = rank << 32 | value


@step
def may_hide(style: View) -> bool:
    """Whether these declarations could hide text on a page that declares little else."""
    for place in range(1, LINKS):
        if value_of(style, place) == HIDES and place not in (POSITION, OVERFLOW):
            return True
    size, background = value_of(style, FONT_SIZE), value_of(style, BACKGROUND)
    is_tiny = size >= ABSOLUTE and size & SIZE_MASK < MIN_LEGIBLE
    return is_tiny or blends_in(value_of(style, COLOUR), background or WHITE)


@step
def read_declarations(
    css: View, at: int, end: int, style: View, rank: int, is_certain: bool
) -> None:
    """Add the declarations in `css[at:end]` to `style`.

    Unless it is certain that they apply, they can reveal text but not hide it.
    """
    while at < end:
        name = at = skip_filler(css, at, end)
        while at < end and css[at] not in (COLON, SEMICOLON, SLASH) and not is_space(css[at]):
            at += 1
        place = look_up(_PROPERTIES, key_at(css, name, at))
        at = skip_filler(css, at, end)
        has_value = peek(css, at, end) == COLON
        start = skip_filler(css, at + has_value, end)
        value_end, at, is_important = _extent(css, start, end)
        if place and has_value and start < value_end:
            value = _value(css, start, value_end, place)
            place = FONT_SIZE if place == _FONT else place
            if not is_certain:
                value = _revealing(place, value)
            if value:
                declare(style, place, value, rank + _IMPORTANT * is_important)


@step
def skip_filler(css: View, at: int, end: int) -> int:
    """Skip white space and comments."""
    while at < end:
        if css[at] == SLASH and peek(css, at + 1, end) == STAR:
            at = find(css, SLASH, at + 3, end)
            while at < end and css[at - 1] != STAR:
                at = find(css, SLASH, at + 1, end)
        elif not is_space(css[at]):
            return at
        at += 1
    return end


@step
def _extent(css: View, start: int, end: int) -> tuple[int, int, bool]:
    """The end of a value, the start of the next declaration, and whether it is `!important`."""
    at, value_end, is_important = start, end, False
    while at < end and css[at] != SEMICOLON:
        byte = css[at]
        if byte in (QUOTE, APOSTROPHE, OPEN_PAREN):
            at = find(css, CLOSE_PAREN if byte == OPEN_PAREN else byte, at + 1, end)
        elif byte == BANG:
            value_end, is_important = min(value_end, at), True
        elif byte == SLASH and peek(css, at + 1, end) == STAR:
            value_end, at = min(value_end, at), skip_filler(css, at, end) - 1
        at += 1
    return trim_space(css, start, min(value_end, at)), at + 1, is_important


@step
def _value(css: View, start: int, end: int, place: int) -> int:
    if place in (COLOUR, BACKGROUND, IMAGE):
        return read_colour(css, start, end)
    word = key_at(css, start, end)
    if look_up(_KEYWORDS, word):
        return INHERIT
    if place == DISPLAY:
        return look_up(_DISPLAYS, word) or SHOWS
    if place in (VISIBILITY, OVERFLOW):
        return look_up(_CONCEALING, word) or SHOWS
    if place == POSITION:
        return look_up(_POSITIONED, word) or SHOWS
    if place in (TRANSFORM, CLIP, CLIP_PATH):
        return HIDES if leaves_nothing(css, start, end) else SHOWS
    if place == OPACITY:
        number, after = read_number(css, start, end)
        opacity = number / 100 if peek(css, after, end) == PERCENT else number
        return HIDES if after > start and opacity <= FAINT else SHOWS
    pixels, is_relative = read_length(css, start, end)
    if place == _FONT:
        # The size may follow a style and a weight, such as "italic 700".
        while pixels >= 100 and start < end:
            start = find(css, SPACE, start, end) + 1
            pixels, is_relative = read_length(css, start, end)
    if place in (FONT_SIZE, _FONT):
        tenths = int(pixels * 10) if 0 <= pixels < 1000 else MEDIUM
        return (RELATIVE if is_relative else ABSOLUTE) | tenths
    if place in (LEFT, TOP, INDENT):
        return HIDES if pixels <= OFF_SCREEN_PIXELS else SHOWS
    return HIDES if pixels == 0 or (0 < pixels <= 1 and not is_relative) else SHOWS


@step
def _revealing(place: int, value: int) -> int:
    """What is left of a value that may not apply: 0 if it could only hide."""
    if value in (HIDES, INHERIT, SHIFTED):
        return 0
    if place == FONT_SIZE:
        return value if value & ABSOLUTE and value & SIZE_MASK >= MIN_LEGIBLE else 0
    return SHOWS
