// An estimate of the share of spam, and the preview of a prior, in words and tables.

import { distributionChart, intervalChart } from "./charts.js";
import { html, notice } from "./dom.js";
import { count, percent, plural } from "./words.js";

const ROWS = [
  ["Called spam", "spam"],
  ["Unsure", "unsure"],
  ["Called ham", "ham"],
  ["Ham wrongly called spam, expected", "false_positives", 1],
  ["Spam not caught, expected", "misses", 1],
];

export function estimateView(survey) {
  if (!survey.sample_size) {
    return html(
      "p.empty",
      "No verdicts in this time. Once mail is scored, the share of spam in it is estimated here, without any labels.",
    );
  }
  const { estimate, low, high, sample_size, warnings, preview } = survey;
  return [
    html(
      "div.verdict",
      html("strong", percent(estimate)),
      html(
        "span",
        `spam in ${plural(sample_size, "message")}, likely from ${percent(low)} to ${percent(high)}`,
      ),
    ),
    html("div", intervalChart(survey, preview.current.prior)),
    warnings.map((text) => notice("warning", text)),
  ];
}

export function previewView(survey, settings) {
  if (!survey.sample_size) return html("p.quiet", "There is no recent traffic to preview it on.");
  const { current, proposed, changed } = survey.preview;
  const cell = (value, digits) => html("td.number", digits ? value.toFixed(digits) : count(value));
  const column = (name, { prior }) =>
    html("th.number", { scope: "col" }, name, html("small", percent(prior)));
  return html(
    "div.columns.wide-first",
    html("div", distributionChart(survey, settings)),
    html(
      "table.preview",
      html(
        "caption",
        changed
          ? `${plural(changed, "verdict")} of ${count(survey.sample_size)} would change.`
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
