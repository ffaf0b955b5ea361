"""The realistic condition: a small import, and then a few of the mistakes reported."""

from collections.abc import Sequence

from postprior_model import Settings, TokenizerOptions
from postprior_model.evaluation import Example, Scores, replay

IMPORTED, REPORT_RATE = 400, 0.3


def unattended(rows: Sequence[Example], self_learn: bool, seed: int = 0) -> Scores:
    """Postprior's scores after the import, as `postprior evaluate` gives them."""
    feedback = {"corrections_from": IMPORTED, "report_rate": REPORT_RATE, "seed": seed}
    scores = replay(rows, Settings(), TokenizerOptions(), self_learn=self_learn, **feedback)
    return scores[IMPORTED:]


def mistakes(scores: Scores) -> tuple[int, int, int]:
    """Ham called spam, spam called ham, and unsure verdicts."""
    verdict, spam = scores.verdict, scores.is_spam
    wrong = (verdict == "spam") & ~spam, (verdict == "ham") & spam, verdict == "unsure"
    return tuple(int(each.sum()) for each in wrong)
