// The prior: what the traffic says it should be, what a change would do, and what it has been.

import { call, change } from "./api.js";
import { reliabilityChart } from "./charts.js";
import { announcer, card, fill, heading, html, notice } from "./dom.js";
import { priorSlider } from "./odds.js";
import { estimateView, previewView } from "./survey.js";
import { action, attempt, coalesced } from "./tasks.js";
import { PRIOR_SOURCES, ago, capital, count, percent, span, time } from "./words.js";

const WINDOWS_SECONDS = [3600, 86400, 7 * 86400];
const SHOWN_CHANGES = 8;

function historyView(changes) {
  if (!changes.length) return html("p.quiet", "The prior has never been changed.");
  const row = ({ at, spam, source, token, reverts }) =>
    html(
      "tr",
      html("th", { scope: "row" }, time(at)),
      html(
        "td",
        reverts ? "reverted" : source === "training" ? "reset" : PRIOR_SOURCES[source],
        token && html("small", `token ${token}`),
      ),
      html("td.number", spam ? percent(spam) : "learned share"),
    );
  return html("table", html("tbody", changes.slice(0, SHOWN_CHANGES).map(row)));
}

function calibrationView({ reliability, samples, fitted_at, warnings }) {
  const basis = `${count(samples.spam)} spam and ${count(samples.ham)} ham, each scored as if it had not been learned`;
  return [
    warnings.map((text) => notice("warning", text)),
    reliability.length
      ? [
          html(
            "p.quiet",
            `Honest probabilities lie on the diagonal, or as near as chance allows (the pale bars). Fitted ${ago(fitted_at)} on ${basis}.`,
          ),
          reliabilityChart(reliability),
        ]
      : html("p.quiet", "The diagram appears once samples of both labels have been learned."),
  ];
}

export function priorPage() {
  /** The prior being considered. Null stands for the estimate. */
  let proposed = null;
  let settings = null;
  let surveyed = null;

  const [problem, changed, applied, refitted] = [
    announcer(),
    announcer(),
    announcer(),
    announcer(),
  ];
  const [inForce, estimate, preview, history, calibration] = [0, 1, 2, 3, 4].map(() =>
    html("div.stack"),
  );
  const period = html("select", {
    "aria-label": "Traffic from",
    onchange: () => attempt(problem, survey),
  });
  const typed = html("input", {
    type: "number",
    min: 0.0001,
    max: 99.9999,
    step: "any",
    required: true,
    "aria-label": "New prior, in percent",
  });
  const slider = priorSlider("New prior", (share) => propose(share));
  const useEstimate = html(
    "button",
    { type: "button", onclick: () => propose(null) },
    "Use the estimate",
  );
  const window_seconds = () => Number(period.value);

  const survey = coalesced(async () => {
    surveyed = await call("POST", "prior/estimate", {
      body: { window_seconds: window_seconds(), preview: proposed },
    });
    fill(problem);
    fill(estimate, estimateView(surveyed));
    fill(preview, previewView(surveyed, settings));
    useEstimate.disabled = !surveyed.sample_size;
    if (proposed === null) showProposal(surveyed.preview.proposed.prior);
  });

  function showProposal(share) {
    typed.value = Number((share * 100).toFixed(2));
    slider.show(share);
  }

  function propose(share, { keepTyped = false } = {}) {
    proposed = share;
    if (share) (keepTyped ? slider.show : showProposal)(share);
    fill(applied);
    attempt(applied, survey);
  }

  typed.addEventListener("input", () => {
    if (typed.validity.valid)
      propose(Number((typed.valueAsNumber / 100).toPrecision(12)), { keepTyped: true });
  });

  async function report(place) {
    const { spam } = await load();
    fill(place, notice("good", `Verdicts now assume ${percent(spam)} spam.`));
  }

  function changer(method, path, body) {
    return action(changed, async () => {
      await change(method, path, { body });
      await report(changed);
    });
  }

  const apply = action(applied, async () => {
    if (proposed !== null || !surveyed.sample_size) {
      await change("PUT", "prior", { body: { spam: proposed ?? surveyed.preview.proposed.prior } });
    } else if (
      !(
        await change("POST", "prior/estimate", {
          body: { window_seconds: window_seconds(), apply: true },
        })
      ).applied
    ) {
      fill(
        applied,
        notice(
          "warning",
          "Not applied: too few messages are behind this estimate. Type a prior to set it yourself.",
        ),
      );
      return;
    }
    await report(applied);
  });

  const refit = action(refitted, async () => {
    await change("POST", "calibration");
    await load();
    fill(refitted, notice("good", "The calibration is up to date."));
  });

  function inForceView(prior, [last, before]) {
    const earlier = before?.spam ? percent(before.spam) : "the learned share";
    return [
      html(
        "div.verdict",
        html("strong", percent(prior.spam)),
        html("span", `spam, ${PRIOR_SOURCES[prior.source]}`),
      ),
      html(
        "p.quiet",
        "The share of spam that verdicts assume. A lower prior loses less ham, and lets more spam through.",
      ),
      settings.auto_prior &&
        notice(
          "warning",
          "The prior follows the traffic by itself, and will move on from any value set here.",
        ),
      html(
        "div.row",
        last &&
          html(
            "button",
            { onclick: changer("POST", "prior/revert", { id: last.id }) },
            `Revert to ${earlier}`,
          ),
        prior.source !== "training" &&
          before?.spam &&
          html("button", { onclick: changer("DELETE", "prior") }, "Use the learned share"),
      ),
    ];
  }

  async function load() {
    const { changes } = await call("GET", "prior/history");
    const [model, prior] = await Promise.all([call("GET", "model"), call("GET", "prior")]);
    settings = model.settings;
    if (!period.length) {
      const usual = settings.traffic_window_seconds;
      const choices = [...new Set([...WINDOWS_SECONDS, usual])].sort((a, b) => a - b);
      fill(
        period,
        choices.map((value) =>
          html("option", { value, selected: value === usual }, capital(`the last ${span(value)}`)),
        ),
      );
    }
    await survey();
    for (const place of [changed, applied, refitted]) fill(place);
    fill(inForce, inForceView(prior, changes));
    fill(history, historyView(changes));
    fill(calibration, calibrationView(model.calibration));
    body.hidden = false;
    return prior;
  }

  const body = html(
    "div.stack",
    { hidden: true },
    html(
      "div.columns.level",
      card("In force", inForce, changed),
      card("Estimated from traffic", html("div.corner", period), estimate),
    ),
    card(
      "Preview a new prior",
      html(
        "form.row.proposal",
        { onsubmit: apply },
        html("span.unit", typed, "%"),
        slider.input,
        useEstimate,
        html("button.primary", "Apply"),
      ),
      applied,
      preview,
    ),
    html(
      "div.columns.level",
      card(
        "Can the probabilities be trusted?",
        html("div.corner", html("button", { onclick: refit }, "Refit now")),
        refitted,
        calibration,
      ),
      card("Latest changes", history),
    ),
  );
  return {
    element: html("div.stack", heading("Prior"), problem, body),
    refresh: () => attempt(problem, load),
  };
}
