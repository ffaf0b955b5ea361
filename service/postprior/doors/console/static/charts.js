// Small charts. Those that stretch are plain elements, so their text stays legible at any width.

import { html, svg } from "./dom.js";
import { logit } from "./odds.js";
import { count, percent, plural, signed } from "./words.js";

const VERDICTS = ["ham", "unsure", "spam"];
const SCALE_REACH = 8;

const at = (share) => `${100 * Math.min(Math.max(share, 0), 1)}%`;
const key = (kind, ...text) => html("li", html(`i.swatch.${kind}`), text);
const figure = (name, label, ...children) =>
  html(`div.${name}`, { role: "img", "aria-label": label }, children);
const axis = (ticks) =>
  html(
    "div.axis",
    { "aria-hidden": "true" },
    ticks.map(([share, text]) => html("span", { style: { left: at(share) } }, text)),
  );

/** The shares of the three verdicts. */
export function verdictBar(outcome) {
  const given = VERDICTS.filter((verdict) => outcome[verdict]);
  return [
    html(
      "div.shares",
      given.map((verdict) => html(`i.${verdict}`, { style: { flexGrow: outcome[verdict] } })),
    ),
    html(
      "ul.legend",
      VERDICTS.map((verdict) => key(verdict, html("b", count(outcome[verdict])), ` ${verdict}`)),
    ),
  ];
}

/** Where a score lies among the thresholds. */
export function verdictScale(logOdds, { ham_threshold, spam_threshold }) {
  const [low, high] = [ham_threshold, spam_threshold].map(logit);
  const reach = Math.max(SCALE_REACH, 2 - low, high + 2);
  const place = (value) => (value + reach) / (2 * reach);
  const widths = [low + reach, high - low, reach - high];
  return figure(
    "scale",
    `Ham below ${percent(ham_threshold)}, spam from ${percent(spam_threshold)}`,
    html(
      "div.shares",
      VERDICTS.map((verdict, index) =>
        html(`i.${verdict}`, { style: { flexGrow: widths[index] * 100 } }),
      ),
    ),
    html("i.pointer", { style: { left: at(place(logOdds)) } }),
    axis([
      [0, "ham"],
      [place(low), percent(ham_threshold)],
      ...(high - low > 1.5 ? [[place(high), percent(spam_threshold)]] : []),
      [1, "spam"],
    ]),
  );
}

/** An estimate with its interval, beside the prior in force. */
export function intervalChart({ estimate, low, high }, prior) {
  const top = [0.02, 0.1, 0.2, 0.4, 1].find((end) => Math.max(high, prior) * 1.05 <= end) ?? 1;
  return [
    figure(
      "interval",
      `Estimate ${percent(estimate)}, from ${percent(low)} to ${percent(high)}; prior ${percent(prior)}`,
      html("i.range", { style: { left: at(low / top), width: at((high - low) / top) } }),
      html("i.mark", { style: { left: at(prior / top) } }),
      html("i.point", { style: { left: at(estimate / top) } }),
    ),
    axis([0, 0.25, 0.5, 0.75, 1].map((share) => [share, percent(share * top)])),
    html(
      "ul.legend",
      key("point", "estimate"),
      key("range", "95% interval"),
      key("mark", "prior in force"),
    ),
  ];
}

/** Traffic by its evidence, coloured by the verdicts that the proposed prior gives. */
export function distributionChart({ distribution, preview }, { ham_threshold, spam_threshold }) {
  const cuts = (prior) =>
    [ham_threshold, spam_threshold].map((threshold) => logit(threshold) - logit(prior));
  const [[hamBelow, spamFrom], [, spamFromNow]] = [
    cuts(preview.proposed.prior),
    cuts(preview.current.prior),
  ];
  const [low, high] = [distribution[0].low, distribution.at(-1).high];
  const place = (value) => (value - low) / (high - low);
  const tallest = Math.max(...distribution.map((bar) => bar.count));
  const column = (bar) => {
    const [first, second] = [hamBelow, spamFrom].map((cut) =>
      at((cut - bar.low) / (bar.high - bar.low)),
    );
    return html("i", {
      title: `${plural(bar.count, "message")} from ${signed(bar.low)} to ${signed(bar.high)}`,
      style: {
        height: bar.count ? `max(2px, ${at(Math.sqrt(bar.count / tallest))})` : 0,
        background: `linear-gradient(90deg, var(--ham-fill) ${first}, var(--unsure-fill) ${first} ${second}, var(--spam-fill) ${second})`,
      },
    });
  };
  const line = (kind, value) => html(`b.${kind}`, { style: { left: at(place(value)) } });
  return [
    figure(
      "distribution",
      "Recent messages, from most like ham to most like spam",
      distribution.map(column),
      line("mark", spamFromNow),
      line("proposed", spamFrom),
    ),
    axis([
      [0, "like ham"],
      ...[-10, 0, 10].map((value) => [place(value), signed(value).replace(".00", "")]),
      [1, "like spam"],
    ]),
    html(
      "ul.legend",
      VERDICTS.map((verdict) => key(verdict, verdict)),
      key("mark", "spam from here now"),
      key("proposed", "under the new prior"),
    ),
    html("small", "Heights follow the square root of the count, so that the few close calls show."),
  ];
}

/** Wilson's 95% interval for a bin's observed share. */
function chanceRange({ observed, count }) {
  const pull = 1.96 ** 2 / count;
  const reach = Math.sqrt(pull * observed * (1 - observed) + pull ** 2 / 4);
  return [-reach, reach].map((side) => (observed + pull / 2 + side) / (1 + pull));
}

/** Predicted against observed share of spam. An honest filter's points lie on the diagonal. */
export function reliabilityChart(bins) {
  const [x, y] = [(share) => 52 + 268 * share, (share) => 212 - 200 * share];
  const most = Math.max(...bins.map((bin) => bin.count));
  const words = (bin) =>
    `${plural(bin.count, "message")}: predicted ${percent(bin.predicted)}, observed ${percent(bin.observed)}`;
  const line = (kind, x1, y1, x2, y2) =>
    svg("line", { class: kind, x1: x(x1), y1: y(y1), x2: x(x2), y2: y(y2) });
  return svg(
    "svg",
    {
      class: "reliability",
      viewBox: "0 0 340 252",
      role: "img",
      "aria-label": `Reliability diagram. ${bins.map(words).join("; ")}`,
    },
    [0, 0.25, 0.5, 0.75, 1].map((share) => [
      line("grid", share, 0, share, 1),
      line("grid", 0, share, 1, share),
      svg("text", { x: x(share), y: 231, "text-anchor": "middle" }, percent(share)),
      svg("text", { x: 42, y: y(share) + 3, "text-anchor": "end" }, percent(share)),
    ]),
    bins.map((bin) => {
      const [low, high] = chanceRange(bin);
      return line("chance", bin.predicted, low, bin.predicted, high);
    }),
    line("ideal", 0, 0, 1, 1),
    svg("text", { x: x(0.5), y: 248, "text-anchor": "middle" }, "Probability given"),
    svg(
      "text",
      { transform: `translate(9 ${y(0.5)}) rotate(-90)`, "text-anchor": "middle" },
      "Share that was spam",
    ),
    bins.map((bin) =>
      svg(
        "circle",
        { cx: x(bin.predicted), cy: y(bin.observed), r: 2.5 + 6 * Math.sqrt(bin.count / most) },
        svg("title", {}, words(bin)),
      ),
    ),
  );
}
