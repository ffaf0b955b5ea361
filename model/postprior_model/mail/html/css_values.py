"""Numbers, lengths and lists, as CSS and HTML attributes write them."""

from postprior_model.kernels import step
from postprior_model.mail.compiled import Buffer, find
from postprior_model.mail.scanning import (
    CLOSE_PAREN,
    COMMA,
    DASH,
    DOT,
    FOLD,
    OPEN_PAREN,
    PERCENT,
    PLUS,
    SLASH,
    STAR,
    ZERO,
    is_digit,
    is_letter,
    is_space,
    key_at,
    look_up,
    name_table,
    peek,
    phrase,
    skip_space,
    starts_with,
)

# Tenths of a pixel in a unit; relative units are taken at the usual size of text.
_UNITS = name_table(
    {"px q": 10, "pt": 13, "em rem pc lh": 160, "ex ch": 80, "mm": 40, "cm": 380, "in": 960}
    | {"vw vmax": 100, "vh vmin": 80}
)
_RELATIVE_UNITS = name_table({"em": 1})
HUGE, _TINY = 1e6, 1e-12
FEW_PIXELS = 4  # no text can be read in a box of this width or height
_CALC, _MIN, _MAX = phrase("calc("), phrase("min("), phrase("max(")
_LETTER_E = ord("e")


@step
def next_word(css: Buffer, at: int, end: int) -> tuple[int, int]:
    """The two ends of the next word in a list. A function with its arguments is one word."""
    while at < end and (css[at] == COMMA or is_space(css[at])):
        at += 1
    start, depth = at, 0
    while at < end and (depth > 0 or not (css[at] == COMMA or is_space(css[at]))):
        depth += int(css[at] == OPEN_PAREN) - int(css[at] == CLOSE_PAREN)
        at += 1
    return start, at


@step
def side(css: Buffer, at: int, end: int, index: int) -> tuple[int, int]:
    """The word for the top (0), right, bottom or left (3) in a list of one to four words."""
    first = next_word(css, at, end)
    second = next_word(css, first[1], end)
    third = next_word(css, second[1], end)
    fourth = next_word(css, third[1], end)
    if index == 3 and fourth[0] < end:
        return fourth
    if index == 2 and third[0] < end:
        return third
    return second if index & 1 and second[0] < end else first


@step
def read_number(css: Buffer, start: int, end: int) -> tuple[float, int]:
    """The number at `start` and its end, which is `start` if there is none."""
    sign = peek(css, start, end)
    at = start + (sign in (DASH, PLUS))
    number, scale, after = 0.0, 0.0, start
    while at < end and (is_digit(css[at]) or (css[at] == DOT and scale == 0)):
        if css[at] == DOT:
            scale = 1.0
        elif scale:
            scale = max(scale / 10, _TINY)
            number, after = number + scale * (css[at] - ZERO), at + 1
        else:
            number, after = min(number * 10 + (css[at] - ZERO), HUGE), at + 1
        at += 1
    if after > start and peek(css, after, end) | FOLD == _LETTER_E:
        exponent_sign, exponent = peek(css, after + 1, end), 0
        at = after + 1 + (exponent_sign in (DASH, PLUS))
        while is_digit(peek(css, at, end)):
            exponent = min(exponent * 10 + css[at] - ZERO, 30)
            after = at = at + 1
        number = min(number * 10.0 ** (-exponent if exponent_sign == DASH else exponent), HUGE)
    return -number if sign == DASH else number, after


@step
def read_factor(css: Buffer, start: int, end: int) -> float:
    """A number or a percentage. What is neither is 1, which changes nothing."""
    number, after = read_number(css, start, end)
    if after == start:
        pixels = read_length(css, start, end)[0]  # calc(), which gives a bare number as pixels
        return pixels if pixels < HUGE else 1.0
    if after == end:
        return number
    return number / 100 if css[after] == PERCENT else 1.0


@step
def read_length(css: Buffer, start: int, end: int) -> tuple[float, bool]:
    """Pixels, and whether they scale with the parent's text. What is no length is huge."""
    if is_letter(peek(css, start, end)):
        return _calculate(css, start, end), False
    pixels, is_relative, _ = _plain_length(css, start, end)
    return pixels, is_relative


@step
def _calculate(css: Buffer, at: int, end: int) -> float:
    """`calc()`, `min()` or `max()` of absolute lengths, without inner brackets."""
    is_max = starts_with(css, at, end, _MAX)
    if not (is_max or starts_with(css, at, end, _MIN) or starts_with(css, at, end, _CALC)):
        return HUGE
    at = find(css, OPEN_PAREN, at, end)
    result, total, term, operator = -HUGE if is_max else HUGE, 0.0, 0.0, PLUS
    while operator != CLOSE_PAREN:
        pixels, is_relative, at = _plain_length(css, skip_space(css, at + 1, end), end)
        if pixels >= HUGE or (is_relative and pixels != 0):
            return HUGE
        if operator == STAR or (operator == SLASH and pixels != 0):
            term = min(max(term * pixels if operator == STAR else term / pixels, -HUGE), HUGE)
        else:
            total, term = total + term, -pixels if operator == DASH else pixels
        at = skip_space(css, at, end)
        operator = peek(css, at, end)
        if operator in (COMMA, CLOSE_PAREN):
            result = max(result, total + term) if is_max else min(result, total + term)
            total = term = 0.0
    return result


@step
def _plain_length(css: Buffer, start: int, end: int) -> tuple[float, bool, int]:
    number, at = read_number(css, start, end)
    if at == start:
        return HUGE, False, at
    if peek(css, at, end) == PERCENT:
        return number * 0.16, True, at + 1
    unit_end = at
    while is_letter(peek(css, unit_end, end)):
        unit_end += 1
    unit = key_at(css, at, unit_end)
    tenths = look_up(_UNITS, unit) if unit_end > at else 10
    if not tenths:
        return HUGE, False, at
    return number * tenths / 10, look_up(_RELATIVE_UNITS, unit) != 0, unit_end
