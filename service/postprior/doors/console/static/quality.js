// The filter's mistakes in the last week, for the Status page.

import { addressOf } from "./address.js";
import { card, html } from "./dom.js";
import { count, percent, plural } from "./words.js";

const MISTAKES = { false_positive: "Ham called spam", false_negative: "Spam called ham" };

export function qualityCard({ verdicts, reported, draw }) {
  const row = ([mistake, name]) => {
    const [number, least] = [reported[`${mistake}s`], reported[`${mistake}_rate`]];
    const rate = draw[`${mistake}_rate`];
    return html(
      "tr",
      html("th", { scope: "row" }, name),
      html("td", count(number), number > 0 && html("small", `at least ${percent(least)}`)),
      html(
        "td",
        rate
          ? [percent(rate.value), html("small", `${percent(rate.low)} to ${percent(rate.high)}`)]
          : html("span.quiet", "not known"),
      ),
    );
  };
  const names = ["Reported", "In the random draw"].map((name) => html("th", { scope: "col" }, name));
  const total = verdicts.spam + verdicts.unsure + verdicts.ham;
  return card(
    "Mistakes",
    html("p.quiet", `Among ${plural(total, "verdict")} of the last 7 days that the journal holds.`),
    html(
      "table",
      html("thead", html("tr", html("td"), names)),
      html("tbody", Object.entries(MISTAKES).map(row)),
    ),
    html(
      "div.row",
      html("span.quiet", `The draw has ${plural(draw.spam + draw.ham, "label")}.`),
      html("a", { href: addressOf("review", { list: "draw" }) }, "Label more"),
    ),
  );
}
