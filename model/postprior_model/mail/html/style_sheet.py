"""The rules of `<style>` elements, in a hash table of styles by selector.

`p`, `.name`, `#name` and `p.name` are applied exactly. Any other selector, and any rule under a
media query, may or may not apply: it is filed under its last name, where it can only reveal.
"""

import numpy as np

from postprior_model.kernels import step
from postprior_model.mail.compiled import View, find
from postprior_model.mail.html.style import STYLE_SIZE, read_declarations, skip_filler
from postprior_model.mail.limits import MAX_SELECTORS
from postprior_model.mail.scanning import (
    AT,
    CLOSE_BRACE,
    CLOSE_BRACKET,
    CLOSE_PAREN,
    COLON,
    COMMA,
    DASH,
    DOT,
    HASH,
    OPEN_BRACE,
    OPEN_BRACKET,
    OPEN_PAREN,
    SEMICOLON,
    SLASH,
    STAR,
    UNDERSCORE,
    Table,
    extend_key,
    is_digit,
    is_letter,
    key_at,
    key_of,
    key_table,
    look_up,
    phrase,
    starts_with,
    trim_space,
)

ANY = 0
"""In a selector: whatever the tag, or whatever the class and id."""

_KEY = 0  # the place of a selector's key within its style
_MAX_PROBES = 64
_COMMENT_OPEN, _COMMENT_CLOSE = phrase("<!--"), phrase("-->")
_ALWAYS = key_table({key_of(f"@media {media}"): 1 for media in ("all", "screen", "only screen")})
_ID_WEIGHT, _CLASS_WEIGHT, _MAX_SPECIFICITY, _ORDER_BITS = 256, 16, 1023, 18


def new_sheet(selectors: int) -> Table:
    """Room for about so many selectors. Most pages have none, so `clear` it only for use."""
    return np.empty((2 << (min(selectors, MAX_SELECTORS) - 1).bit_length()) * STYLE_SIZE, np.int64)


@step
def selector_key(tag: int, sigil: int, name: int) -> int:
    """The key of the selector made of a tag's key, `.` or `#`, and a name's key."""
    return extend_key(extend_key(extend_key(name, sigil), tag), 1) | 1 << 48


@step
def apply_rule(sheet: View, key: int, style: View) -> None:
    slot = _slot(sheet, key)
    if slot >= 0 and sheet[slot + _KEY]:
        _merge(sheet, slot, style, 0, 0)


@step
def read_sheet(css: View, at: int, end: int, sheet: View, scratch: View) -> bool:
    """Add the rules in `css[at:end]` to `sheet`, and tell whether all of them found room."""
    depth = doubtful_depth = 0
    fitted = True
    while at < end:
        start = at = skip_filler(css, at, end)
        if starts_with(css, at, end, _COMMENT_OPEN) or starts_with(css, at, end, _COMMENT_CLOSE):
            at += 3 if css[at] == DASH else 4
            continue
        while at < end and css[at] not in (OPEN_BRACE, CLOSE_BRACE, SEMICOLON):
            at += 1
        if at == end or css[at] == SEMICOLON:
            at += 1
        elif css[at] == CLOSE_BRACE:
            doubtful_depth = 0 if depth == doubtful_depth else doubtful_depth
            depth, at = max(0, depth - 1), at + 1
        elif css[start] == AT:
            depth += 1
            always = look_up(_ALWAYS, key_at(css, start, trim_space(css, start, at)))
            doubtful_depth = doubtful_depth or (0 if always else depth)
            at += 1
        else:
            block_end = find(css, CLOSE_BRACE, at, end)
            fitted &= _add_rule(css, start, at, block_end, doubtful_depth == 0, sheet, scratch)
            at = block_end + 1
    return fitted


@step
def _add_rule(
    css: View, start: int, block: int, end: int, applies: bool, sheet: View, scratch: View
) -> bool:
    # A rule's place in the document breaks ties. No rule is as short as 8 bytes.
    order = min(block >> 3, (1 << _ORDER_BITS) - 1)
    fitted = True
    for is_certain in (True, False):
        is_read, at = False, start
        while at < block:
            comma = find(css, COMMA, at, block)
            key, specificity, is_simple = _selector(css, skip_filler(css, at, comma), comma)
            at = comma + 1
            if (applies and is_simple) != is_certain:
                continue
            if not is_read:
                clear(scratch, STYLE_SIZE)
                read_declarations(css, block + 1, end, scratch, order + 2, is_certain)
                is_read = True
            slot = _slot(sheet, key)
            if slot < 0:
                fitted = False
            elif _merge(scratch, 0, sheet, slot, specificity << _ORDER_BITS + 1):
                sheet[slot + _KEY] = key
    return fitted


@step
def _selector(css: View, at: int, end: int) -> tuple[int, int, bool]:
    """The key to file a selector under, its specificity, and whether that key says it all."""
    end = trim_space(css, at, end)
    tag = sigil = name = ANY
    specificity, is_simple = 0, at < end
    while at < end:
        byte = css[at]
        start = at = at + (byte in (DOT, HASH, COLON))
        while at < end and _is_name_byte(css[at]):
            at += 1
        if byte in (DOT, HASH):
            is_simple &= sigil == ANY
            sigil, name = byte, key_at(css, start, at)
            specificity += _ID_WEIGHT if byte == HASH else _CLASS_WEIGHT
        elif byte in (COLON, OPEN_BRACKET, OPEN_PAREN):
            if byte != COLON:
                at = find(css, CLOSE_PAREN if byte == OPEN_PAREN else CLOSE_BRACKET, at, end) + 1
            is_simple = False
            specificity += _CLASS_WEIGHT
        elif at > start:
            tag = key_at(css, start, at)
            specificity += 1
        elif byte == STAR:
            at += 1
        else:
            # A combinator: what came before describes some other element.
            tag = sigil = name = ANY
            is_simple = False
            at = max(at + 1, skip_filler(css, at, end)) if byte == SLASH else at + 1
    return selector_key(tag, sigil, name), min(specificity, _MAX_SPECIFICITY), is_simple


@step
def _is_name_byte(byte: int) -> bool:
    return is_letter(byte) or is_digit(byte) or byte in (DASH, UNDERSCORE) or byte >= 0x80


@step
def _slot(sheet: View, key: int) -> int:
    """Where `key` is or would go; -1 if there is no room near its place."""
    mask = len(sheet) // STYLE_SIZE - 1
    for probe in range(_MAX_PROBES):
        slot = (((key ^ key >> 16) + probe) & mask) * STYLE_SIZE
        if sheet[slot + _KEY] == key or sheet[slot + _KEY] == 0:
            return slot
    return -1


@step
def _merge(source: View, start: int, target: View, target_start: int, added_rank: int) -> bool:
    """Cascade one style into another, and tell whether it declared anything."""
    declares = False
    for place in range(1, STYLE_SIZE):
        if source[start + place]:
            declaration = source[start + place] + (added_rank << 32)
            target[target_start + place] = max(target[target_start + place], declaration)
            declares = True
    return declares


@step
def clear(styles: View, size: int) -> None:
    for place in range(size):
        styles[place] = 0
