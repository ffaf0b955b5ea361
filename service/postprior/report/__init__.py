"""An evaluation for people to read: as text, and as one self-contained page."""

from postprior.report.evaluation import Evaluation, Excerpt
from postprior.report.page import render_page
from postprior.report.wording import render_text

__all__ = ["Evaluation", "Excerpt", "render_page", "render_text"]
