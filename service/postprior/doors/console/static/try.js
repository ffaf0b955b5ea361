// Try a message: its verdict, under any prior, and the reasons. Then teach the filter its label.

import { call, change } from "./api.js";
import { verdictScale } from "./charts.js";
import { announcer, fill, heading, html, notice } from "./dom.js";
import { editor } from "./editor.js";
import { partsCard, tokensCard } from "./explanation.js";
import { priorSlider } from "./odds.js";
import { action, attempt, coalesced } from "./tasks.js";
import { capital, percent, sentence } from "./words.js";

const TYPING_MILLISECONDS = 150;

function outcome(receipt, label) {
  if (receipt.overruled)
    return "A later correction gives this message another label, so nothing changed.";
  if (receipt.unchanged) return `It had already been learned as ${label}.`;
  return receipt.relabelled ? `Relabelled as ${label}.` : `Learned as ${label}.`;
}

export function tryPage() {
  let supposed = null;
  let settings = null;
  let typing;
  const tokensView = { all: false };

  const [problem, taught] = [announcer(), announcer()];
  const verdict = html("div.verdict", { role: "status" });
  const [scale, priorText, reasons] = [html("div"), html("span"), html("div.columns.level")];
  const slider = priorSlider("Suppose another prior", suppose);
  const back = html(
    "button.link",
    { onclick: () => suppose(null).then(() => slider.input.focus()) },
    "Back to the prior in force",
  );
  const marks = ["spam", "ham"].map((label) =>
    html(`button.${label}`, { onclick: action(taught, () => mark(label)) }, `Mark as ${label}`),
  );
  const result = html(
    "div.stack",
    verdict,
    scale,
    html("div", html("div.row.apart", priorText, back), slider.input),
    html("div.row", marks),
    taught,
  );
  const empty = html(
    "p.empty",
    "The verdict and its reasons appear as you type. Trying a message teaches nothing, and does not count as traffic.",
  );

  const score = coalesced(() =>
    attempt(problem, async () => {
      const body = input.message();
      try {
        const answer =
          body &&
          (await call("POST", "score", { query: { explain: true, prior: supposed }, body }));
        if (answer && settings?.version !== answer.version)
          settings = { ...(await call("GET", "model")).settings, version: answer.version };
        fill(problem);
        show(answer);
      } catch (error) {
        // An earlier verdict must not stand beside a message that did not get it.
        show(null);
        throw error;
      }
    }),
  );
  const input = editor(() => {
    fill(taught);
    clearTimeout(typing);
    typing = setTimeout(score, TYPING_MILLISECONDS);
  });

  function suppose(prior) {
    supposed = prior;
    return score();
  }

  function show(answer) {
    [result.hidden, empty.hidden] = [!answer, Boolean(answer)];
    fill(reasons, answer && [partsCard(answer), tokensCard(answer, tokensView)]);
    if (!answer) return;
    // An extreme score arrives rounded to certainty.
    const probability = Math.min(Math.max(answer.probability, 1e-9), 1 - 1e-9);
    fill(
      verdict,
      html(`strong.${answer.verdict}`, capital(answer.verdict)),
      html(
        "span",
        answer.reason
          ? sentence(answer.reason)
          : `${capital(percent(probability))} likely to be spam`,
      ),
    );
    fill(scale, !answer.reason && verdictScale(answer.log_odds, settings));
    fill(
      priorText,
      supposed ? "Supposing that " : "Assuming that ",
      html("b", percent(answer.prior)),
      " of mail is spam",
    );
    back.hidden = !supposed;
    if (!supposed) slider.show(answer.prior);
  }

  async function mark(label) {
    const body = input.message();
    if (!body) return;
    const receipt = await change("POST", "feedback", { query: { label, source: "console" }, body });
    const undo = action(taught, async () => {
      await change("DELETE", `batches/${encodeURIComponent(receipt.id)}`);
      await score();
      fill(taught, notice("good", "Undone."));
    });
    await score();
    fill(
      taught,
      notice(
        "good",
        html("span", outcome(receipt, label)),
        html("button.link", { onclick: undo }, "Undo"),
      ),
    );
  }

  show(null);
  const element = html(
    "div.stack",
    heading("Try a message"),
    html(
      "div.columns.level",
      input.element,
      html(
        "section.card",
        { "aria-label": "Verdict" },
        html("h2", "Verdict"),
        problem,
        empty,
        result,
      ),
    ),
    reasons,
  );
  return { element, refresh: score, open: input.open };
}
