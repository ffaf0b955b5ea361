// An estimate of the share of spam, and the preview of a prior, in words and tables.

import { distributionChart, intervalChart } from "./charts.js";
import { html, notice } from "./dom.js";
import { count, percent, plural, priorPercent } from "./words.js";

const ROWS = [
  ["Called spam", "spam"],
  ["Unsure", "unsure"],
  ["Called ham", "ham"],
  ["Ham wrongly called spam, expected", "false_positives", 1],
  ["Spam not caught, expected", "misses", 1],
];

export function estimateView(answer) {
  if (!answer.sample_size) {
    return html(
      "p.empty",
      "No verdicts in this time. Once mail is scored, the share of spam in it is estimated here, without any labels.",
    );
  }
  const { estimate, low, high, sample_size, warnings, preview } = answer;
  return [
    html(
      "div.verdict",
      html("strong", priorPercent(estimate)),
      html(
        "span",
        `spam in ${plural(sample_size, "message")}, likely from ${percent(low)} to ${percent(high)}`,
      ),
    ),
    html("div", intervalChart(answer, preview.current.prior)),
    warnings.map((text) => notice("warning", text)),
  ];
}

export function previewView(answer, settings) {
  if (!answer.sample_size) return html("p.quiet", "There is no recent traffic to preview it on.");
  const { current, proposed, changed } = answer.preview;
  const cell = (value, digits) => html("td.number", digits ? value.toFixed(digits) : count(value));
  const column = (name, { prior }) =>
    html("th.number", { scope: "col" }, name, html("small", priorPercent(prior)));
  return html(
    "div.columns.wide-first",
    html("div", distributionChart(answer, settings)),
    html(
      "table.preview",
      html(
        "caption",
        changed
          ? `${plural(changed, "verdict")} of ${count(answer.sample_size)} would change.`
          : "No verdict would change.",
      ),
      html("thead", html("tr", html("td"), column("Now", current), column("New", proposed))),
      html(
        "tbody",
        ROWS.map(([name, field, digits]) =>
          html(
            "tr",
            html("th", { scope: "row" }, name),
            cell(current[field], digits),
            cell(proposed[field], digits),
          ),
        ),
      ),
    ),
  );
}
