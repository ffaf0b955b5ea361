"""The prior: setting, estimating, previewing and reverting it, and letting it follow traffic."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from postprior.errors import Conflict, NotFound
from postprior.filter.traffic import Traffic
from postprior.ledger.draft import Draft
from postprior.replica.replica import Replica
from postprior.replica.view import ModelView
from postprior.schema.state import PRIOR, SCORING, PriorChange, Priors, PriorSource
from postprior_model.histogram import Histogram
from postprior_model.message import Message
from postprior_model.prevalence import (
    Bar,
    Caution,
    Estimate,
    Preview,
    automatic_step,
    distribution,
    estimate_prevalence,
    preview,
)

log = logging.getLogger(__name__)

_MAX_PRIOR_HISTORY = 200
_MIN_APPLIED_SAMPLE = 20
_MAX_APPLIED_INTERVAL = 0.5
_STALE_SAMPLE_DAYS = 90
_STALE_CHANGED_SHARE = 0.5
_MAX_LEARNED_SPAM_SHARE = 0.7
_APPLIED_RANGE = (0.001, 0.999)
"""A sample without any spam, or any ham, must not switch the filter off."""


@dataclass(frozen=True, slots=True)
class EstimateWithPreview:
    """An estimate, and what taking it as the prior would do to the same messages."""

    estimate: Estimate
    preview: Preview
    distribution: list[Bar]
    applicable: bool
    """Whether the estimate rests on enough to be made the prior."""
    applied: bool
    version: int
    """Of the model that the preview was made with."""


def prior_warnings(view: ModelView) -> list[str]:
    """What is likely wrong with the prior in force, each with the command that fixes it."""
    messages = view.counts.messages
    share = messages["spam"] / max(sum(messages.values()), 1)
    if view.state.priors.current.spam is not None or share <= _MAX_LEARNED_SPAM_SHARE:
        return []
    return [
        f"Spam is {share:.0%} of what was learned and no prior is set, so verdicts assume as much "
        "spam in new mail. If there is less, too much good mail is called spam. Learn more ham, "
        "or give the real share of spam: `postprior prior set 50%`, or "
        "`postprior prior estimate --apply` once there is traffic."
    ]


def _check_latest(view: ModelView, replaces: int | None) -> None:
    latest = view.state.priors.current.id
    if replaces not in (None, latest):
        raise Conflict(f"the latest change of the prior is {latest}, not {replaces}; look again")


class Prior:
    """With `replaces`, a change is refused unless that is the id of the latest one."""

    def __init__(self, replica: Replica, traffic: Traffic, clock: Callable[[], float]) -> None:
        self._replica, self._traffic, self._clock = replica, traffic, clock
        self.latest: Estimate | None = None
        """The last periodic estimate from recent traffic."""

    def set(
        self,
        spam: float,
        token: str | None = None,
        replaces: int | None = None,
        source: PriorSource = "operator",
    ) -> None:
        self._change(spam, source, token, replaces)

    def reset(self, token: str | None = None, replaces: int | None = None) -> None:
        """Go back to the share of spam among the lessons."""
        self._change(None, "training", token, replaces)

    def revert(
        self, change_id: int | None = None, token: str | None = None, replaces: int | None = None
    ) -> None:
        """Go back to the prior that a change replaced: by default, the latest change."""

        def plan(draft: Draft, view: ModelView) -> None:
            _check_latest(view, replaces)
            history = view.state.priors.history
            wanted = history[-1].id if change_id is None else change_id
            earlier = next((change for change in history if change.id == wanted - 1), None)
            if earlier is None or wanted > history[-1].id:
                if change_id is None:
                    raise Conflict("the prior has never been changed")
                raise NotFound("history holds no such change of the prior to revert")
            self._draft(draft, view, earlier.spam, earlier.source, token, reverts=wanted)

        self._replica.catch_up()
        self._replica.write(plan)

    def _change(
        self,
        spam: float | None,
        source: PriorSource,
        token: str | None,
        replaces: int | None = None,
    ) -> None:
        def plan(draft: Draft, view: ModelView) -> None:
            current = view.state.priors.current
            if (current.spam, current.source) != (spam, source):
                _check_latest(view, replaces)
                self._draft(draft, view, spam, source, token)

        self._replica.catch_up()
        self._replica.write(plan, confirm=True)

    def _draft(
        self,
        draft: Draft,
        view: ModelView,
        spam: float | None,
        source: PriorSource,
        token: str | None,
        reverts: int | None = None,
    ) -> None:
        history = view.state.priors.history
        change = PriorChange(
            id=history[-1].id + 1,
            at=self._clock(),
            spam=spam,
            source=source,
            token=token,
            reverts=reverts,
        )
        draft.assume(PRIOR, view.state.rows[PRIOR])
        draft.write(PRIOR, Priors(history=(*history, change)[-_MAX_PRIOR_HISTORY:]).pack())
        log.info("changing the prior", extra={"spam": spam, "source": source, "token": token})

    def estimate(
        self,
        messages: Iterable[Message] | None = None,
        *,
        window_seconds: float | None = None,
        proposed: float | None = None,
        apply: bool = False,
        token: str | None = None,
    ) -> EstimateWithPreview:
        """Estimate the share of spam in `messages`, or else in recent traffic.

        The preview is of `proposed`, or else of the estimate. `apply` sets the estimate in spite
        of warnings, unless the filter still abstains or the sample says next to nothing.
        """
        histogram = self._recent(window_seconds) if messages is None else self._scored(messages)
        view = self._replica.view
        model, estimate = view.model, self._estimate(view, histogram)
        share = min(max(estimate.estimate, _APPLIED_RANGE[0]), _APPLIED_RANGE[1])
        effects = preview(
            histogram,
            model.calibration,
            model.settings,
            current=model.prior,
            proposed=share if proposed is None else proposed,
            share=share,
        )
        narrow = estimate.high - estimate.low <= _MAX_APPLIED_INTERVAL
        applicable = narrow and not model.missing and histogram.total >= _MIN_APPLIED_SAMPLE
        applied = apply and applicable
        if applied:
            self._change(share, "estimate", token)
        return EstimateWithPreview(
            estimate,
            effects,
            distribution(histogram, model.calibration),
            applicable,
            applied,
            view.progress.version,
        )

    def _recent(self, window_seconds: float | None) -> Histogram:
        settings = self._replica.view.settings
        return self._traffic.recent(window_seconds or settings.traffic_window_seconds)

    def _scored(self, messages: Iterable[Message]) -> Histogram:
        replica, evidence = self._replica, []
        for message in messages:
            tokens = replica.view.model.tokenizer.tokenize(message)
            with replica.read_lock:
                evidence.append(replica.view.model.evidence(tokens))
        return Histogram.of(evidence)

    def _estimate(self, view: ModelView, histogram: Histogram) -> Estimate:
        estimate = estimate_prevalence(histogram, view.model.calibration)
        if not histogram.total:
            estimate = replace(estimate, estimate=view.model.prior, low=0.0, high=1.0)
        if staleness := self.staleness(view):
            caution = Caution("stale_calibration", staleness)
            estimate = replace(estimate, warnings=(*estimate.warnings, caution))
        return estimate

    def staleness(self, view: ModelView) -> str | None:
        """Why the calibration may no longer describe the model or the mail, and what to do."""
        fit = view.state.scoring.fit
        if fit.newest_sample is None:
            return None
        if (days := (self._clock() - fit.newest_sample) / 86_400) > _STALE_SAMPLE_DAYS:
            return (
                f"The calibration is stale: its newest sample is {days:.0f} days old. "
                "Train on a fresh sample of ordinary mail; corrections do not count."
            )
        changed = view.progress.changes - fit.changes
        if changed > _STALE_CHANGED_SHARE * sum(view.counts.messages.values()):
            return (
                f"The calibration is stale: {changed:,} lessons have changed since it was fitted. "
                "Refit it with POST /v1/calibration."
            )
        return None

    def watch(self) -> None:
        """Estimate from recent traffic, and in automatic mode take a step if one is due."""
        histogram = self._recent(None)
        seen = self._replica.view
        self.latest = estimate = self._estimate(seen, histogram)

        def plan(draft: Draft, view: ModelView) -> None:
            # The commit expects the rows that this was decided on, so one replica alone moves.
            settings, last = view.settings, view.state.priors.current
            rested = self._clock() - last.at >= settings.auto_prior_interval_seconds
            if not rested or view.model.missing or view.state.rows != seen.state.rows:
                return
            step = automatic_step(
                view.model.prior,
                estimate,
                floor=settings.auto_prior_floor,
                ceiling=settings.auto_prior_ceiling,
                max_step=settings.auto_prior_step,
            )
            if step is not None:
                draft.assume(SCORING, view.state.rows[SCORING])
                self._draft(draft, view, step, "automatic", None)

        if seen.settings.auto_prior:
            self._replica.write(plan)
