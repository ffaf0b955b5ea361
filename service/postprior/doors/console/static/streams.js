// Every stream in one table: its prior, and the share of spam in its recent traffic.

import { addressOf } from "./address.js";
import { card, fill, html } from "./dom.js";
import { view } from "./tasks.js";
import { count, percent, priorPercent } from "./words.js";

const PAGE = 200;
const COLUMNS = ["Prior", "Messages", "Spam", "Likely between"];

async function loadStreams(read) {
  const streams = [];
  let cursor = null;
  do {
    const page = await read("GET", "streams", { query: { shares: true, limit: PAGE, cursor } });
    streams.push(...page.streams);
    cursor = page.next;
  } while (cursor);
  if (!streams.length) return null;
  const [{ spam }, share] = await Promise.all([read("GET", "prior"), read("POST", "prior/estimate")]);
  return [{ name: null, prior: spam, inherited: [], share }, ...streams];
}

export function streamTable() {
  let selected = null;
  const body = html("tbody");

  function row({ name, prior, inherited, share }) {
    const { sample_size, estimate, low, high, warnings, warning_codes } = share;
    const link = { href: addressOf("prior", { stream: name }) };
    return html(
      "tr",
      html(
        "th",
        { scope: "row" },
        html("a", { ...link, "aria-current": name === selected && "true" }, name ?? "General"),
      ),
      html("td.number", priorPercent(prior), inherited.includes("prior") && html("small", "general")),
      html("td.number", count(sample_size)),
      html("td.number", sample_size ? priorPercent(estimate) : "–"),
      html("td.number", sample_size ? `${percent(low)} and ${percent(high)}` : "–"),
      html(
        "td",
        warning_codes.map((code, i) =>
          html("small", { title: warnings[i] }, code.replaceAll("_", " ")),
        ),
      ),
    );
  }

  const head = html(
    "tr",
    html("th", { scope: "col" }, "Stream"),
    COLUMNS.map((name) => html("th.number", { scope: "col" }, name)),
    html("th", { scope: "col" }, "Warnings"),
  );
  const table = view({
    content: card("Streams", html("div.streams", html("table", html("thead", head), body))),
    load: loadStreams,
    show: (streams) => fill(body, streams.map(row)),
  });
  return {
    element: table.element,
    refresh: table.refresh,
    select(stream) {
      selected = stream;
      table.refresh();
    },
  };
}
