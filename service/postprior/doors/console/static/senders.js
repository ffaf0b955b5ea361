// The sources and tokens that have sent batches, with their counts, and a search among them.

import { addressOf } from "./address.js";
import { card, fill, html } from "./dom.js";
import { view } from "./tasks.js";
import { count, plural } from "./words.js";

const SHOWN_NAMES = 8;

const folded = (text) => text.normalize("NFKC").toLowerCase();

export function senderList() {
  let selection = {};
  let loaded = null;
  let senders = { sources: [], tokens: [] };

  const search = html("input", {
    type: "search",
    dir: "auto",
    placeholder: "Any source",
    "aria-label": "Source",
    oninput: draw,
  });
  const content = html("div.stack");
  const matching = (all) =>
    all.filter(({ name }) => folded(name).includes(folded(search.value.trim())));

  function group(title, parameter, all) {
    const found = matching(all);
    const item = ({ name, batches, messages }) =>
      html(
        "li",
        html(
          "a",
          {
            href: addressOf("batches", { [parameter]: name }),
            "aria-current": selection[parameter] === name && "true",
          },
          html("bdi", name || "not named"),
          html(
            "small",
            batches
              ? `${plural(batches, "batch", "batches")}, ${plural(messages, "message")}`
              : "all undone",
          ),
        ),
      );
    const more = found.length - SHOWN_NAMES;
    return (
      found.length > 0 &&
      html(
        "div",
        html("h3", title),
        html("ul.senders", { "aria-label": title }, found.slice(0, SHOWN_NAMES).map(item)),
        more > 0 && html("small", `and ${count(more)} more; type to find one`),
      )
    );
  }

  function draw() {
    const groups = [
      group("Sources", "source", senders.sources),
      group("Tokens", "token", senders.tokens),
    ];
    fill(
      content,
      groups.some(Boolean) ? groups : html("p.quiet", "No source or token found."),
      senders.complete === false && html("small", "Only the newest batches are counted here."),
    );
  }

  /** Filters by the only source that matches what was typed, or else by exactly that. */
  async function filter(event) {
    event.preventDefault();
    await loaded;
    const typed = search.value.trim();
    const found = matching(senders.sources);
    const source = found.length === 1 ? found[0].name : typed;
    location.hash = addressOf("batches", { source: typed ? source : null });
  }

  const list = view({
    content,
    load: (read) => read("GET", "sources"),
    show(answer) {
      senders = answer;
      draw();
    },
  });

  return {
    element: card(
      "Who taught it",
      html("form.row", { onsubmit: filter }, search, html("button", "Filter")),
      list.element,
    ),
    refresh: list.refresh,
    select(selected) {
      selection = selected;
      search.value = selected.source ?? "";
      draw();
      loaded = list.refresh();
    },
  };
}
