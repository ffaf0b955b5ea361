"""Matches selectors such as `body .a > p` against the open elements, without searching them.

Each link of such a chain has a bit, next to that of the link before it. An element keeps the links
that it has reached, and those that it or an ancestor has. So one shift advances every chain.
"""

from postprior_model.kernels import step
from postprior_model.mail.compiled import Buffer
from postprior_model.mail.html import elements
from postprior_model.mail.html.elements import BODY, CELL, REACHED, REACHED_ABOVE, ROOT, ROW, TABLE
from postprior_model.mail.html.style import LINKS
from postprior_model.mail.html.style_sheet import (
    CHILD_LINKS,
    FIRST_LINKS,
    LAST_LINKS,
    apply_rule,
    chain_key,
    links_of_tag,
)
from postprior_model.mail.limits import MAX_CHAINS_APPLIED
from postprior_model.mail.scanning import key_of

_HTML, _BODY, _TBODY, _TR = map(key_of, ("html", "body", "tbody", "tr"))


@step
def apply_chains(
    sheet: Buffer, stack: Buffer, parent: int, row: int, tag: int, style: Buffer
) -> None:
    """Add to `style` the rules whose chains end at the element that is about to take `row`."""
    reached, above = stack[parent + REACHED], stack[parent + REACHED_ABOVE]
    outer = elements.tag_at(stack, parent)
    # Browsers supply these four elements where the page leaves them out.
    if outer in (0, ROOT, BODY):
        of_html = _advance(sheet, links_of_tag(sheet, _HTML), 0, 0)
        of_body = _advance(sheet, links_of_tag(sheet, _BODY), of_html, of_html)
        reached, above = of_body | (0 if outer == ROOT else reached), above | of_html | of_body
    if outer == TABLE and tag in (ROW, CELL):
        reached = _advance(sheet, links_of_tag(sheet, _TBODY), reached, above)
        above |= reached
    if outer != ROW and tag == CELL:
        reached = _advance(sheet, links_of_tag(sheet, _TR), reached, above)
        above |= reached
    if tag in (ROOT, BODY):
        reached = style[LINKS] & sheet[len(sheet) - FIRST_LINKS]
    else:
        reached = _advance(sheet, style[LINKS], reached, above)
    stack[row + REACHED], stack[row + REACHED_ABOVE] = reached, above | reached

    ended, applied = reached & sheet[len(sheet) - LAST_LINKS], 0
    while ended and applied < MAX_CHAINS_APPLIED:
        link = ended & -ended
        apply_rule(sheet, chain_key(link), style)
        ended, applied = ended ^ link, applied + 1


@step
def _advance(sheet: Buffer, links: int, reached: int, above: int) -> int:
    """Those of an element's `links` that follow on what its parent and its ancestors reached."""
    first, child = sheet[len(sheet) - FIRST_LINKS], sheet[len(sheet) - CHILD_LINKS]
    return links & (first | reached << 1 | above << 1 & ~child)
