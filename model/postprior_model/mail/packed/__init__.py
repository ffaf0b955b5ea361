"""Parts whose text is packed in another format: invitations, drawings, TNEF and signed data.

Each format has a function that turns a part's content into ordinary MIME parts, which are then
read like any other. These functions are plain Python, so all of one mail share a `Budget`.
"""

from collections.abc import Callable, Iterable

from postprior_model.mail.limits import MAX_SOURCE_BYTES
from postprior_model.mail.lines import normalise_lines
from postprior_model.mail.mime import Role, Splitter
from postprior_model.mail.packed.budget import Budget
from postprior_model.mail.packed.invitation import unpack_invitation
from postprior_model.mail.packed.signed import unpack_signed
from postprior_model.mail.packed.svg import unpack_svg
from postprior_model.mail.packed.tnef import unpack_tnef

_UNPACKERS: dict[str, Callable[[bytes, str, Budget], Iterable[bytes]]] = {
    "calendar": unpack_invitation,
    "signed": unpack_signed,
    "svg": unpack_svg,
    "tnef": unpack_tnef,
}
_STEPS_FOR_A_PART = 200


def unpack_parts(mail: Splitter) -> None:
    """Add the texts within the packed parts of `mail`. Text that only claims a format stays."""
    budget = Budget(mail.facts)
    for part in mail.packed:  # which grows if one holds another
        if part.end - part.start > MAX_SOURCE_BYTES:
            mail.facts.append("limit:text")
        if not budget.spend(_STEPS_FOR_A_PART, min(part.end - part.start, MAX_SOURCE_BYTES)):
            continue
        content = part.content
        # Clients show an invitation beside the text, even if it is sent as an alternative.
        role = min(part.role, Role.ATTACHED)
        data = part.decoded(MAX_SOURCE_BYTES)
        for inner in _UNPACKERS[content.packing](data, content.charset, budget):
            # The text of a format that has used up the budget still counts.
            budget.spend(_STEPS_FOR_A_PART)
            if content.is_attachment or content.media_type != "text/plain":  # or it is shown raw
                mail.texts = [text for text in mail.texts if text is not part]
            raw = normalise_lines(inner)
            mail.add_mail(raw, 0, len(raw), 1, role)
