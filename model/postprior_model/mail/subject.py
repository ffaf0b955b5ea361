"""Takes the tags of filters and gateways out of a subject."""

import re

from postprior_model.mail.limits import MAX_SUBJECT_CHARS

_SCORE = (
    r"(?:[ :=(-]{0,3}(?:score|level)?[ :=(-]{0,3}"
    r"(?:[\d.,/%+-]{1,16}+|\*{1,30}+(?=[\]})])|low|medium|high)\)?)?"
)
_VERDICT = (
    r"(?:(?:possible|possibly|probable|probably|potential|suspected|suspect|likely|maybe|not)"
    r"[ _-]?)?"
    r"(?:spam|junk|bulk|phish(?:ing)?|virus|unsure|suspicious|disarmed|external|ext)"
    rf"(?:[ _-]?(?:e?-?mail|message|sender|suspected|detected))?{_SCORE}[?!]{{0,3}}"
)
# In brackets or stars a tag is known anywhere, as in "Re: [SPAM] ...". List names such as
# "[spambayes]" are not tags. The one opening set of characters keeps the search quick.
_TAG = re.compile(
    r"([\[{(<*+?#!])"
    rf"(?:(?<=[\[{{(<]) ?[*!-]{{0,9}}+(?i:{_VERDICT})[*!-]{{0,9}} ?[\]}})>]"
    rf"|(?:(?<=\*)|(?<=[+?#!])\1)\1{{0,9}}+ ?(?i:{_VERDICT}) ?\1{{1,10}}+):? ?"
)
_PREFIXES = ("SPAM", "JUNK", "BULK")
_PREFIX = re.compile(rf"^(?:(?:{'|'.join(_PREFIXES)})(?:-(?:LOW|MED|HIGH))?:\s*)+")


def clean_subject(subject: str, facts: list[str]) -> str:
    """The decoded `subject` without tags, and within its limit."""
    subject = _TAG.sub("", subject).strip()
    if subject[:4] in _PREFIXES:
        subject = _PREFIX.sub("", subject)
    if len(subject) > MAX_SUBJECT_CHARS:
        facts.append("limit:subject")
        return subject[:MAX_SUBJECT_CHARS]
    return subject
