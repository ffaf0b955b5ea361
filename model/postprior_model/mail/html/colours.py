"""Colours, as CSS and HTML attributes write them."""

from postprior_model.kernels import step
from postprior_model.mail.compiled import Buffer, find
from postprior_model.mail.html.css_values import read_number
from postprior_model.mail.scanning import (
    CLOSE_PAREN,
    HASH,
    OPEN_PAREN,
    PERCENT,
    hex_value,
    key_at,
    look_up,
    name_table,
    peek,
    phrase,
    starts_with,
)

# A colour is RGB | 0xrrggbb, or one of these. An unknown colour hides nothing.
UNKNOWN, INHERIT, TRANSPARENT, DEFAULT_COLOUR, RGB = 2, 3, 4, 5, 1 << 24
WHITE, BLACK = RGB | 0xFFFFFF, RGB
FAINT = 0.05  # the opacity up to which nothing can be read

# HTML's own sixteen, and the names that pass for white.
_NAMED_RGB = {
    "black": 0x000000, "silver": 0xC0C0C0, "gray grey": 0x808080, "white": 0xFFFFFF,
    "maroon": 0x800000, "red": 0xFF0000, "purple": 0x800080, "fuchsia magenta": 0xFF00FF,
    "green": 0x008000, "lime": 0x00FF00, "olive": 0x808000, "yellow": 0xFFFF00,
    "navy": 0x000080, "blue": 0x0000FF, "teal": 0x008080, "aqua cyan": 0x00FFFF,
    "snow": 0xFFFAFA, "ivory": 0xFFFFF0, "azure": 0xF0FFFF, "ghostwhite": 0xF8F8FF,
    "whitesmoke": 0xF5F5F5, "mintcream": 0xF5FFFA, "floralwhite": 0xFFFAF0,
    "aliceblue": 0xF0F8FF, "honeydew": 0xF0FFF0, "seashell": 0xFFF5EE,
}  # fmt: skip
_COLOURS = name_table(
    {name: RGB | rgb for name, rgb in _NAMED_RGB.items()}
    | {"transparent": TRANSPARENT, "inherit unset none": INHERIT}
)
_RGB_FUNCTION, _HSL_FUNCTION = phrase("rgb"), phrase("hsl")
_MIN_CONTRAST = 40  # summed over the three channels


@step
def read_colour(css: Buffer, start: int, end: int) -> int:
    is_hsl = starts_with(css, start, end, _HSL_FUNCTION)
    if is_hsl or starts_with(css, start, end, _RGB_FUNCTION):
        return _colour_function(css, find(css, OPEN_PAREN, start, end), end, is_hsl)
    first = start + (peek(css, start, end) == HASH)
    digits, value = end - first, 0
    if digits == 6 or (first > start and digits in (3, 4, 8)):
        at = first
        while at < end and hex_value(css[at]) >= 0:
            digit = hex_value(css[at])
            value = value << 4 | digit if digits > 4 else value << 8 | digit * 17
            at += 1
        if at == end and digits in (3, 6):
            return RGB | value
        if at == end:
            return _with_opacity(value >> 8, (value & 0xFF) / 255)
    return look_up(_COLOURS, key_at(css, start, end)) or UNKNOWN


@step
def _colour_function(css: Buffer, at: int, end: int, is_hsl: bool) -> int:
    rgb, opacity, count = 0, 1.0, 0
    hue = saturation = 0.0
    while at < end and css[at] != CLOSE_PAREN and count <= 4:
        number, after = read_number(css, at, end)
        if after > at:
            is_percent = peek(css, after, end) == PERCENT
            if count >= 3:
                opacity = number / 100 if is_percent else number
            elif not is_hsl:
                rgb = rgb << 8 | int(min(max(number * 2.55 if is_percent else number, 0.0), 255.0))
            elif count == 0:
                hue = number
            elif count == 1:
                saturation = min(max(number / 100, 0.0), 1.0)
            else:
                rgb = _from_hsl(hue, saturation, min(max(number / 100, 0.0), 1.0))
            count += 1
        at = max(after, at + 1)
    return _with_opacity(rgb, opacity) if count in (3, 4) and at == end - 1 else UNKNOWN


@step
def _from_hsl(degrees: float, saturation: float, lightness: float) -> int:
    rgb, swing = 0, saturation * min(lightness, 1 - lightness)
    for primary in (0, 120, 240):
        # A channel is full within 60 degrees of its own hue, and empty from 120 on.
        distance = abs((int(degrees) - primary + 180) % 360 - 180)
        rgb = rgb << 8 | int(
            255 * (lightness + swing * min(max(90 - distance, -30), 30) / 30) + 0.5
        )
    return rgb


@step
def _with_opacity(rgb: int, opacity: float) -> int:
    return TRANSPARENT if opacity <= FAINT else RGB | rgb if opacity >= 1 else UNKNOWN


@step
def blends_in(colour: int, background: int) -> bool:
    """Whether text of this colour cannot be made out on this background."""
    if background < RGB or colour < RGB:
        # Transparent letters may show a background image through them.
        return colour == TRANSPARENT and background >= RGB
    contrast = 0
    for shift in (0, 8, 16):
        contrast += abs((colour >> shift & 0xFF) - (background >> shift & 0xFF))
    return contrast < _MIN_CONTRAST
