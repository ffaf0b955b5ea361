"""The values of `clip` and `clip-path` that leave nothing of an element to read."""

from postprior_model.kernels import step
from postprior_model.mail.compiled import Buffer, find
from postprior_model.mail.html.css_values import (
    FEW_PIXELS,
    HUGE,
    next_word,
    read_length,
    read_number,
    side,
)
from postprior_model.mail.scanning import (
    OPEN_PAREN,
    PERCENT,
    is_letter,
    key_at,
    look_up,
    name_table,
)

_RECT, _INSET, _CIRCLE, _ELLIPSE, _XYWH, _POLYGON = range(1, 7)
_SHAPES = name_table(
    {
        "rect": _RECT,
        "inset": _INSET,
        "circle": _CIRCLE,
        "ellipse": _ELLIPSE,
        "xywh": _XYWH,
        "polygon": _POLYGON,
    }
)
_ENDS_THE_SIZES = name_table({"round at": 1})
# The size of the box is not known. In one this large, what is cut away is cut in any real one.
_BOX_PIXELS = 2000.0


@step
def leaves_nothing(css: Buffer, at: int, end: int, only_rect: bool) -> bool:
    start, end = next_word(css, at, end)
    opening = find(css, OPEN_PAREN, start, end)
    shape = look_up(_SHAPES, key_at(css, start, opening))
    if not shape or (only_rect and shape != _RECT):
        return False
    start, end = opening + 1, _end_of_sizes(css, opening + 1, end - 1)
    if start >= end:
        return False
    if shape == _POLYGON:
        return _is_flat_polygon(css, start, end)
    # `auto` is the edge of the box.
    top, right = _size(css, start, end, 0, 0.0), _size(css, start, end, 1, _BOX_PIXELS)
    bottom, left = _size(css, start, end, 2, _BOX_PIXELS), _size(css, start, end, 3, 0.0)
    if shape == _RECT:
        return min(bottom - top, right - left) <= FEW_PIXELS
    if shape == _INSET:
        right, bottom = _size(css, start, end, 1, 0.0), _size(css, start, end, 2, 0.0)
        return _BOX_PIXELS - max(top + bottom, left + right) <= FEW_PIXELS
    if shape == _XYWH:
        return min(bottom, _size(css, start, end, 3, _BOX_PIXELS)) <= FEW_PIXELS
    return 2 * min(_size(css, start, end, 0, _BOX_PIXELS), right) <= FEW_PIXELS


@step
def _end_of_sizes(css: Buffer, at: int, end: int) -> int:
    """Where the centre or the rounding of the corners starts."""
    while at < end:
        start, stop = next_word(css, at, end)
        if start == stop or look_up(_ENDS_THE_SIZES, key_at(css, start, stop)):
            break
        at = stop
    return at


@step
def _size(css: Buffer, at: int, end: int, index: int, default: float) -> float:
    start, stop = side(css, at, end, index)
    pixels = _pixels(css, start, stop)
    return pixels if pixels < HUGE else default


@step
def _pixels(css: Buffer, start: int, end: int) -> float:
    if css[end - 1] == PERCENT:
        return read_number(css, start, end)[0] * _BOX_PIXELS / 100
    return read_length(css, start, end)[0]


@step
def _is_flat_polygon(css: Buffer, at: int, end: int) -> bool:
    """Whether it encloses next to no area, summed over a fan of triangles from its first point."""
    if is_letter(css[at]):
        at = next_word(css, at, end)[1]  # the fill rule
    first_x = first_y = last_x = last_y = area = 0.0
    points = 0
    while at < end:
        start, at = next_word(css, at, end)
        x = _pixels(css, start, at)
        start, at = next_word(css, at, end)
        y = _pixels(css, start, at)
        if max(x, y) >= HUGE:
            return False
        if not points:
            first_x, first_y = x, y
        x, y = x - first_x, y - first_y
        area += abs(last_x * y - last_y * x) / 2
        last_x, last_y, points = x, y, points + 1
    return points > 0 and area <= FEW_PIXELS * FEW_PIXELS
