"""What `filter` and `mask` do to the opacity and the colours of text."""

from postprior_model.kernels import step
from postprior_model.mail.compiled import Buffer, find
from postprior_model.mail.html import style
from postprior_model.mail.html.colours import TRANSPARENT, read_colour
from postprior_model.mail.html.css_values import HUGE, next_word, read_factor, read_length
from postprior_model.mail.scanning import (
    OPEN_PAREN,
    key_at,
    look_up,
    name_table,
    skip_space,
    trim_space,
)

_OPACITY, _BLUR, _BRIGHTNESS, _CONTRAST, _INVERT, _OTHER_COLOURS = range(1, 7)
_FILTERS = name_table(
    {
        "opacity": _OPACITY,
        "blur": _BLUR,
        "brightness": _BRIGHTNESS,
        "contrast": _CONTRAST,
        "invert": _INVERT,
        "grayscale sepia saturate hue-rotate drop-shadow url": _OTHER_COLOURS,
    }
)
_GRADIENTS = name_table({"linear-gradient radial-gradient conic-gradient": 1})
_ILLEGIBLE_BLUR_PIXELS = 6


@step
def read_filter(css: Buffer, at: int, end: int) -> int:
    """A `FADED` value. The effect on colours is judged by what becomes of black and of white."""
    opacity, black, white, recolours = 1.0, 0.0, 1.0, False
    while at < end:
        start, at = next_word(css, at, end)
        opening = find(css, OPEN_PAREN, start, at)
        function = look_up(_FILTERS, key_at(css, start, opening))
        if not function or opening == at:
            return style.SHOWS
        start = skip_space(css, opening + 1, at - 1)
        amount = read_factor(css, start, trim_space(css, start, at - 1))
        if amount < 0 and function != _OTHER_COLOURS:
            return style.SHOWS
        if function == _OPACITY:
            opacity *= min(amount, 1.0)
        elif function == _BLUR:
            radius = read_length(css, start, at)[0]
            opacity = 0.0 if _ILLEGIBLE_BLUR_PIXELS <= radius < HUGE else opacity
        else:
            recolours = True
            black, white = _filtered(black, function, amount), _filtered(white, function, amount)
    effect = style.RECOLOURS * recolours
    if black > 0.95:
        effect = style.WHITENS if white > 0.95 else style.INVERTS if white < 0.05 else effect
    return style.pair(style.FADED, opacity * style.WHOLE, 1.0 * effect)


@step
def _filtered(grey: float, function: int, amount: float) -> float:
    if function == _BRIGHTNESS:
        grey *= amount
    elif function == _CONTRAST:
        grey = (grey - 0.5) * amount + 0.5
    elif function == _INVERT:
        grey += min(amount, 1.0) * (1 - 2 * grey)
    return min(max(grey, 0.0), 1.0)


@step
def is_blank_mask(css: Buffer, start: int, end: int) -> bool:
    """Whether this is one gradient of transparent colours."""
    opening = find(css, OPEN_PAREN, start, end)
    if not look_up(_GRADIENTS, key_at(css, start, opening)) or next_word(css, start, end)[1] < end:
        return False
    at = opening + 1
    while at < end - 1:
        start, at = next_word(css, at, end - 1)
        if start < at and read_colour(css, start, at) != TRANSPARENT:
            return False
    return True
