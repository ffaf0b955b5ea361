"""Finds the lessons whose label the rest of the model contradicts.

One pass screens every lesson. A few rounds then judge the doubtful ones by leave-one-out evidence.
"""

from postprior_model.audit.judging import Findings, Suspect, find_suspects
from postprior_model.audit.lessons import Audited, counts_after, pages
from postprior_model.audit.screening import wrong_label_share

__all__ = [
    "Audited",
    "Findings",
    "Suspect",
    "counts_after",
    "find_suspects",
    "pages",
    "wrong_label_share",
]
