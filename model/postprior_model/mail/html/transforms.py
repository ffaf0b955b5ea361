"""What `transform`, `scale`, `rotate` and `translate` do to the size and the place of text."""

from math import cos, pi, sin, sqrt, tan

from postprior_model.kernels import step
from postprior_model.mail.compiled import Buffer, find
from postprior_model.mail.html import style
from postprior_model.mail.html.css_values import (
    HUGE,
    next_word,
    read_factor,
    read_length,
    read_number,
)
from postprior_model.mail.html.style import NO_OFFSET, OFFSET_PIXELS, SHOWS, WHOLE, pair
from postprior_model.mail.scanning import FOLD, OPEN_PAREN, key_at, look_up, name_table

FAR_PIXELS = 500  # a shorter move is ordinary layout

# The arguments of CSS's `matrix(a, b, c, d, x, y)`.
_Matrix = tuple[float, float, float, float, float, float]

_SCALE, _SCALE_X, _SCALE_Y, _MOVE, _MOVE_Y, _SKEW, _SKEW_Y, _MATRIX, _MATRIX_3D = range(1, 10)
_DEPTH_ONLY, _ROTATE, _ROTATE_X, _ROTATE_Y, _ROTATE_3D = range(10, 15)
_FUNCTIONS = name_table(
    {
        "scale scale3d": _SCALE,
        "scalex": _SCALE_X,
        "scaley": _SCALE_Y,
        "translate translatex translate3d": _MOVE,
        "translatey": _MOVE_Y,
        "skew skewx": _SKEW,
        "skewy": _SKEW_Y,
        "matrix": _MATRIX,
        "matrix3d": _MATRIX_3D,
        "scalez translatez perspective": _DEPTH_ONLY,
        "rotate rotatez": _ROTATE,
        "rotatex": _ROTATE_X,
        "rotatey": _ROTATE_Y,
        "rotate3d": _ROTATE_3D,
    }
)
_MILLIONTHS_OF_A_TURN = name_table({"deg": 2778, "grad": 2500, "rad": 159155, "turn": 1000000})
_X, _Y = b"xy"


@step
def offset(x: float, y: float) -> int:
    """The value for a move by so many pixels."""
    if max(abs(x), abs(y)) < FAR_PIXELS:
        return SHOWS
    return pair(style.MOVED, x / OFFSET_PIXELS + NO_OFFSET, y / OFFSET_PIXELS + NO_OFFSET)


@step
def read_transform(css: Buffer, at: int, end: int, place: int) -> int:
    """The scale or the offset that the property at `place` gives."""
    a, b, c, d, x, y = 1.0, 0.0, 0.0, 1.0, 0.0, 0.0
    tilts, is_turned_over = 0, False
    while at < end:
        function, start, stop, at = _next_function(css, at, end, place)
        tilts += function > _ROTATE
        if not function or tilts > 1:
            return SHOWS  # it is invalid, or one tilt may undo another
        a2, b2, c2, d2, x2, y2 = _matrix(function, css, start, stop)
        is_turned_over |= function > _ROTATE and a2 * d2 < b2 * c2
        x, y = x + a * x2 + c * y2, y + b * x2 + d * y2
        a, b, c, d = a * a2 + c * b2, b * a2 + d * b2, a * c2 + c * d2, b * c2 + d * d2
    if place >= style.TRANSFORM_OFFSET:
        return offset(x, y)
    # How far apart the opposite sides of a square end up.
    area = abs(a * d - b * c) * WHOLE
    width, height = area / (sqrt(c * c + d * d) + 1e-9), area / (sqrt(a * a + b * b) + 1e-9)
    return pair(style.SCALED | style.TURNED_OVER * is_turned_over, width, height)


@step
def _next_function(css: Buffer, at: int, end: int, place: int) -> tuple[int, int, int, int]:
    """A function, the two ends of its arguments, and where the list goes on."""
    start, stop = next_word(css, at, end)
    if place in (style.TRANSFORM, style.TRANSFORM_OFFSET):
        opening = find(css, OPEN_PAREN, start, stop)
        return look_up(_FUNCTIONS, key_at(css, start, opening)), opening + 1, stop - 1, stop
    if place != style.ROTATE:
        return _SCALE if place == style.SCALE else _MOVE, at, end, end
    if stop == end:
        return _ROTATE, at, end, end
    axis = css[start] | FOLD
    if axis in (_X, _Y):
        return _ROTATE_X if axis == _X else _ROTATE_Y, stop, end, end
    return _ROTATE_3D, at, end, end


@step
def _matrix(function: int, css: Buffer, at: int, end: int) -> _Matrix:
    one, two = _argument(function, css, at, end, 0), _argument(function, css, at, end, 1)
    if function <= _SCALE_Y:
        has_two = next_word(css, next_word(css, at, end)[1], end)[0] < end
        height = 1.0 if function == _SCALE_X else two if has_two else one
        return 1.0 if function == _SCALE_Y else one, 0.0, 0.0, height, 0.0, 0.0
    if function <= _MOVE_Y:
        x, y = (one, two) if function == _MOVE else (0.0, one)
        return 1.0, 0.0, 0.0, 1.0, x, y
    if function <= _SKEW_Y:
        x, y = (one, two) if function == _SKEW else (0.0, one)
        return 1.0, tan(y), tan(x), 1.0, 0.0, 0.0
    if function <= _MATRIX_3D:
        second, last = (2, 4) if function == _MATRIX else (4, 12)
        c = _argument(function, css, at, end, second)
        d = _argument(function, css, at, end, second + 1)
        x = _argument(function, css, at, end, last)
        return one, two, c, d, x, _argument(function, css, at, end, last + 1)
    if function == _ROTATE_3D:
        z, angle = _argument(function, css, at, end, 2), _argument(_ROTATE, css, at, end, 3)
        return _rotation(one, two, z, angle)
    x, y = 1.0 * (function == _ROTATE_X), 1.0 * (function == _ROTATE_Y)
    return _rotation(x, y, 1.0 * (function == _ROTATE), one)


@step
def _rotation(x: float, y: float, z: float, angle: float) -> _Matrix:
    """Rodrigues' formula, as seen from the front."""
    length = sqrt(x * x + y * y + z * z)
    if length == 0:
        return 1.0, 0.0, 0.0, 1.0, 0.0, 0.0
    x, y, z, rest = x / length, y / length, z / length, 1 - cos(angle)
    shared, turned = x * y * rest, z * sin(angle)
    return (
        1 + (x * x - 1) * rest,
        shared + turned,
        shared - turned,
        1 + (y * y - 1) * rest,
        0.0,
        0.0,
    )


@step
def _argument(function: int, css: Buffer, at: int, end: int, index: int) -> float:
    """In pixels, in radians or as a plain number, whichever the function takes."""
    start = at
    for _ in range(index + 1):
        start, at = next_word(css, at, end)
    if function in (_MOVE, _MOVE_Y):
        pixels = read_length(css, start, at)[0]
        return pixels if pixels < HUGE else 0.0
    if function in (_SKEW, _SKEW_Y) or _ROTATE <= function <= _ROTATE_Y:
        number, unit = read_number(css, start, at)
        return number * look_up(_MILLIONTHS_OF_A_TURN, key_at(css, unit, at)) * 2e-6 * pi
    return read_factor(css, start, at)
