"""The values of `transform`, `clip` and `clip-path` that leave nothing of an element to see."""

from postprior_model.kernels import step
from postprior_model.mail.compiled import View, find
from postprior_model.mail.html.css_values import FAINT, read_length, read_number
from postprior_model.mail.scanning import (
    CLOSE_PAREN,
    COMMA,
    OPEN_PAREN,
    PERCENT,
    is_space,
    key_at,
    look_up,
    name_table,
    peek,
    skip_space,
)

OFF_SCREEN_PIXELS = -500

_SCALE, _TRANSLATE, _RECT, _INSET, _CIRCLE = range(1, 6)
_FUNCTIONS = name_table(
    {
        "scale scalex scaley": _SCALE,
        "translate translatex translatey": _TRANSLATE,
        "rect": _RECT,
        "inset": _INSET,
        "circle": _CIRCLE,
    }
)


@step
def leaves_nothing(css: View, at: int, end: int) -> bool:
    """Whether any of the functions in `css[at:end]` does."""
    while at < end:
        opening = find(css, OPEN_PAREN, at, end)
        closing = find(css, CLOSE_PAREN, opening, end)
        function = look_up(_FUNCTIONS, key_at(css, at, opening))
        if closing < end and _is_empty(function, css, skip_space(css, opening + 1, end), closing):
            return True
        at = skip_space(css, closing + 1, end)
    return False


@step
def _is_empty(function: int, css: View, at: int, end: int) -> bool:
    count, last, before_last = 0, 0.0, 0.0
    while at < end:
        number, after = read_number(css, at, end)
        pixels = read_length(css, at, end)[0]
        if function == _RECT:
            # Top, right, bottom, left: each edge faces the one before last. `auto` is huge.
            pixels = 0.0 if after == at and count in (0, 3) else pixels
            is_empty = count >= 2 and (pixels - before_last) * (1 if count == 2 else -1) <= 1
        elif function == _INSET:
            is_empty = count == 0 and after + 1 == end and peek(css, after, end) == PERCENT
            is_empty &= number >= 50
        elif function == _TRANSLATE:
            is_empty = pixels <= OFF_SCREEN_PIXELS
        else:
            is_size = function == _SCALE or (function == _CIRCLE and count == 0)
            is_empty = is_size and after > at and abs(number) <= FAINT
        if is_empty:
            return True
        count, last, before_last = count + 1, pixels, last
        while at < end and css[at] != COMMA and not is_space(css[at]):
            at += 1
        while at < end and (css[at] == COMMA or is_space(css[at])):
            at += 1
    return False
