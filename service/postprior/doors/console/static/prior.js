// The prior: what the traffic says it should be, what a change would do, and what it has been.

import { reliabilityChart } from "./charts.js";
import { card, fill, heading, html, notice } from "./dom.js";
import { proposal } from "./proposal.js";
import { actions, view } from "./tasks.js";
import { PRIOR_SOURCES, ago, count, priorPercent, time } from "./words.js";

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
      html("td.number", spam ? priorPercent(spam) : "learned share"),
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
  /** The latest change that the page shows. The service refuses to replace any other. */
  let latestChange = 0;
  const [changing, refitting] = [actions(), actions()];
  const [inForce, history, calibration] = [0, 1, 2].map(() => html("div.stack"));
  const proposed = proposal((body) => changeTask("PUT", "prior", body));

  function changeTask(method, path, body) {
    const query = { replaces: latestChange };
    return async ({ change }) => {
      try {
        const { spam } = await change(method, path, { query, body });
        await page.refresh();
        return notice("good", `The prior was set to ${priorPercent(spam)}.`);
      } catch (problem) {
        if (problem.status !== 409) throw problem;
        await page.refresh();
        return notice(
          "warning",
          "Nothing was set: the prior had been changed since this page showed it. The page is now up to date.",
        );
      }
    };
  }

  async function refit({ change }) {
    await change("POST", "calibration");
    await page.refresh();
    return notice("good", "The calibration is up to date.");
  }

  function inForceView(prior, [last, before], settings) {
    const earlier = before?.spam ? priorPercent(before.spam) : "the learned share";
    const button = (text, method, path) =>
      html("button", { onclick: () => changing.run(changeTask(method, path)) }, text);
    return [
      html(
        "div.verdict",
        html("strong", priorPercent(prior.spam)),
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
        last && button(`Revert to ${earlier}`, "POST", "prior/revert"),
        prior.source !== "training" &&
          before?.spam &&
          button("Use the learned share", "DELETE", "prior"),
      ),
    ];
  }

  const page = view({
    content: html(
      "div.stack",
      html("div.columns.level", card("In force", inForce, changing.element), proposed.estimateCard),
      proposed.previewCard,
      html(
        "div.columns.level",
        card(
          "Can the probabilities be trusted?",
          html("div.corner", html("button", { onclick: () => refitting.run(refit) }, "Refit now")),
          refitting.element,
          calibration,
        ),
        card("Latest changes", history),
      ),
    ),
    async load(read) {
      // History needs the higher role, so it goes first: one token then does for all three.
      const { changes } = await read("GET", "prior/history");
      const [model, prior] = await Promise.all([read("GET", "model"), read("GET", "prior")]);
      return { changes, model, prior };
    },
    show({ changes, model, prior }) {
      latestChange = changes[0]?.id ?? 0;
      fill(inForce, inForceView(prior, changes, model.settings));
      fill(history, historyView(changes));
      fill(calibration, calibrationView(model.calibration));
      proposed.refresh(model.settings);
    },
  });

  function enter() {
    changing.clear();
    refitting.clear();
    proposed.reset();
    page.replace();
  }

  const title = "Prior";
  return { title, element: html("div.stack", heading(title), page.element), enter };
}
