// Labelling the mail that is worth it, one message at a time and by keyboard.

import { addressOf } from "./address.js";
import { fill, heading, html, notice } from "./dom.js";
import { factsCard, journalIsOff, reasonCards, subjectOf } from "./entry.js";
import { heldCard } from "./held.js";
import { newId } from "./marks.js";
import { actions, view } from "./tasks.js";
import { count, plural } from "./words.js";

const LISTS = { queue: "Unsure and disputed", draw: "Random draw" };
const WHY = {
  unsure: "The filter was unsure.",
  filters_disagree: "The two filters disagree.",
  reports_disagree: "As many people called it spam as ham.",
  vote_held: "A user's vote waits for someone to agree.",
  random: "Drawn at random. Label it even if it is obvious, or the error rates will be biased.",
};

export function reviewPage() {
  let list = "queue";
  let answer = null;
  /** The labels given here that have not been undone, oldest first. */
  const given = [];
  const skipped = new Set();
  const [labelling, tokensView] = [actions(), { all: false }];
  const [tabs, work] = [html("div.row.lists"), html("div.stack")];

  const isOpen = ({ id }) => !skipped.has(id) && !given.some(({ item }) => item.id === id);
  const open = (name = list) => answer?.[name].filter(isOpen) ?? [];

  const undoButton = () =>
    given.length > 0 && html("button.link", { onclick: undo, "aria-keyshortcuts": "U" }, "Undo");

  function label(name) {
    const [item] = open();
    if (!item) return;
    // A repeat has the same id, so the service applies it once.
    const query = { label: name, id: newId(), kind: item.kind, source: "console" };
    labelling.run(async ({ change }) => {
      await change("POST", "feedback", { query, body: { message_id: item.message_id } });
      given.push({ item, list, batch: query.id });
      draw();
      if (!open().length) await items.refresh();
      return notice("good", html("span", "“", subjectOf(item), `” is ${name}.`), undoButton());
    });
  }

  function undo() {
    const last = given.at(-1);
    if (!last) return;
    labelling.run(async ({ change }) => {
      await change("DELETE", `batches/${last.batch}`);
      given.pop();
      const others = answer[last.list].filter(({ id }) => id !== last.item.id);
      answer[last.list] = [last.item, ...others];
      draw();
      return notice("good", html("span", "Undone: “", subjectOf(last.item), "”."), undoButton());
    });
  }

  function skip() {
    if (open().length) skipped.add(open()[0].id);
    draw();
  }

  const keys = { s: () => label("spam"), h: () => label("ham"), n: skip, u: undo };
  const keyButton = (selector, key, text) =>
    html(
      selector,
      { onclick: keys[key], "aria-keyshortcuts": key.toUpperCase() },
      text,
      html("kbd", { "aria-hidden": "true" }, key.toUpperCase()),
    );
  // These stay on the page from one message to the next, and so keep the focus.
  const buttons = html(
    "div.row",
    keyButton("button.spam", "s", "Spam"),
    keyButton("button.ham", "h", "Ham"),
    keyButton("button", "n", "Skip"),
  );
  const shown = html("div.stack", { "aria-live": "polite" });
  const held = html("div.stack");
  fill(work, buttons, shown, held);

  function draw() {
    const [item] = open();
    buttons.hidden = !item;
    for (const tab of tabs.children) {
      const { name } = tab.dataset;
      tab.ariaCurrent = name === list ? "true" : null;
      tab.textContent = `${LISTS[name]} (${count(open(name).length)})`;
    }
    if (!answer.journal_days) return fill(shown, journalIsOff());
    if (!item) return fill(shown, html("p.empty", "Nothing more to label here."));
    const similar = item.similar > 0 && ` It stands for ${plural(item.similar, "more message")}.`;
    fill(
      shown,
      html(
        "div.columns",
        factsCard(item, html("p.quiet", WHY[item.why], similar)),
        html("div.stack", { "aria-live": "off" }, reasonCards(item, tokensView)),
      ),
    );
  }

  const items = view({
    content: work,
    load: (read) => read("GET", "review"),
    show(loaded) {
      answer = loaded;
      // The queue has the held votes that the journal knows more about.
      const queued = new Set(loaded.queue.map((item) => item.message_id));
      const others = loaded.held.filter((vote) => !queued.has(vote.message_id));
      fill(held, list === "queue" && heldCard({ ...loaded, held: others }));
      draw();
    },
  });

  addEventListener("keydown", (event) => {
    const isPlain = !(event.ctrlKey || event.metaKey || event.altKey || event.repeat);
    const isOurs = work.checkVisibility() && !document.querySelector("dialog[open]");
    if (isPlain && isOurs) keys[event.key.toLowerCase()]?.();
  });

  function enter(parameters) {
    list = parameters.list === "draw" ? "draw" : "queue";
    skipped.clear();
    items.replace();
  }

  fill(
    tabs,
    Object.entries(LISTS).map(([name, text]) =>
      html("a", { href: addressOf("review", { list: name }), "data-name": name }, text),
    ),
  );
  const title = "Review";
  const lead = "The mail that is most worth a label. Keys: S for spam, H for ham, N to skip, U to undo.";
  const element = html(
    "div.stack",
    heading(title, lead),
    tabs,
    items.element,
    html("div.pinned", labelling.element),
  );
  return { title, element, enter };
}
