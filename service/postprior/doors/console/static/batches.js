// What was taught, by whom and when, and its undo.

import { addressOf } from "./address.js";
import { ask, fill, heading, html, notice } from "./dom.js";
import { Problem } from "./http.js";
import { senderList } from "./senders.js";
import { actions, view } from "./tasks.js";
import { capital, count, plural, time } from "./words.js";

const PAGE_ROWS = 25;
const FROM_THE_TOP = { batches: [], cursor: null };

function effect({ learned, relabelled, forgotten, unchanged, overruled }) {
  const counts = { learned, relabelled: relabelled - forgotten, forgotten, unchanged, overruled };
  return Object.entries(counts)
    .filter(([, number]) => number)
    .map(([name, number]) => `${count(number)} ${name}`)
    .join(", ");
}

function consequences({ removed, restored, unchanged }) {
  const lines = [
    [removed, "will be unlearned"],
    [restored, "will go back to an earlier label"],
    [unchanged, "will not change, because of other batches"],
  ];
  return html(
    "ul",
    lines
      .filter(([number]) => number)
      .map(([number, text]) => html("li", `${plural(number, "message")} ${text}.`)),
  );
}

/** Such as " from “ann” sent with the token “webmail”". */
function origin({ source, token }) {
  const quoted = (name) => ["“", html("bdi", name), "”"];
  return [
    source != null && [" from ", source ? quoted(source) : "no named source"],
    token != null && [" sent with the token ", quoted(token)],
  ];
}

/** Says what an undo would do, asks, and does it. Gives what to report, or null if declined. */
async function undo({ read, change }, path, query, selection) {
  const plan = await read("DELETE", path, { query: { ...query, dry_run: true } });
  if (!plan.batches) return notice("good", "That has been undone already.");
  const agreed = await ask(
    ["Undo ", plural(plan.batches, "batch", "batches"), origin(selection), "?"],
    "Undo",
    consequences(plan),
    html("p.quiet", "An undo is final. To bring the messages back, teach them again."),
  );
  if (!agreed) return null;
  const { batches, removed, restored } = await change("DELETE", path, { query });
  return notice(
    "good",
    html(
      "span",
      ["Undid ", plural(batches, "batch", "batches"), origin(selection)],
      `: ${count(removed)} unlearned, ${count(restored)} back to an earlier label.`,
    ),
  );
}

export function batchesPage() {
  /** The source and the token that the address names. */
  let selection = {};
  /** The batches that the next page is added to, and its cursor. */
  let above = FROM_THE_TOP;
  const undoing = actions();
  const senders = senderList();

  function row(batch) {
    const { id, source, token } = batch;
    const undoOne = async (service) => {
      // A browser takes these for steps in the path, however they are escaped.
      if (/^\.\.?$/.test(id))
        throw new Problem("a browser cannot name this batch; undo it with postprior batches undo");
      const report = await undo(service, `batches/${encodeURIComponent(id)}`, {}, { source });
      if (!report) return null;
      // Only this row is drawn again, so that the reader and the keyboard keep their place.
      batch.undone_at = new Date().toISOString();
      const undone = row(batch);
      element.replaceWith(undone);
      undone.lastChild.focus({ preventScroll: true });
      senders.refresh();
      return report;
    };
    const element = html(
      batch.undone_at ? "tr.undone" : "tr",
      html("th", { scope: "row" }, time(batch.received_at), html("small", html("bdi", id))),
      html(
        "td",
        source
          ? html("a", { href: addressOf("batches", { source }) }, html("bdi", source))
          : html("span.quiet", "not named"),
        batch.user && html("small", "reported by ", html("bdi", batch.user)),
        token && html("small", `token ${token}`),
      ),
      html("td", html("span.tag", capital(batch.kind))),
      html("td", effect(batch)),
      html(
        "td.number",
        { tabindex: -1 },
        batch.undone_at
          ? "Undone"
          : html("button", { onclick: () => undoing.run(undoOne) }, "Undo"),
      ),
    );
    return element;
  }

  function undoAllButton(shown) {
    const undoAll = async (service) => {
      // Batches that arrive while the dialog is open are not in its counts, and must stay.
      const { batches } = await service.read("GET", "batches", { query: { ...shown, limit: 1 } });
      const report = await undo(service, "batches", { ...shown, through: batches[0]?.id }, shown);
      if (!report) return null;
      above = FROM_THE_TOP;
      await Promise.all([list.refresh(), senders.refresh()]);
      return report;
    };
    return html("button", { onclick: () => undoing.run(undoAll) }, "Undo all", origin(shown));
  }

  const [caption, rows, empty] = [html("div.row.apart"), html("tbody"), html("p.empty")];
  const names = ["When", "Source", "Kind", "Messages"].map((name) =>
    html("th", { scope: "col" }, name),
  );
  const table = html("table.batches", html("thead", html("tr", names, html("td"))), rows);
  const older = html("button", "Show older");

  const list = view({
    content: html("div.stack", caption, table, empty, html("div.row", older)),
    async load(read) {
      const [shown, { batches, cursor }] = [selection, above];
      const page = await read("GET", "batches", { query: { ...shown, limit: PAGE_ROWS, cursor } });
      return { shown, batches: [...batches, ...page.batches], cursor: page.next };
    },
    show({ shown, batches, cursor }) {
      const filtered = shown.source != null || shown.token != null;
      fill(
        caption,
        html("h2", filtered ? ["Batches", origin(shown)] : "All batches"),
        html(
          "div.row",
          filtered && html("a", { href: addressOf("batches") }, "Show all"),
          filtered && batches.length > 0 && undoAllButton(shown),
        ),
      );
      fill(rows, batches.map(row));
      older.onclick = () => {
        above = { batches, cursor };
        list.refresh();
      };
      fill(
        empty,
        filtered ? "No batch matches exactly." : "Nothing has been taught in the last 30 days.",
      );
      [table.hidden, empty.hidden, older.hidden] = [!batches.length, batches.length > 0, !cursor];
    },
  });

  function enter({ source, token }) {
    [selection, above] = [{ source, token }, FROM_THE_TOP];
    undoing.clear();
    senders.select(selection);
    list.replace();
  }

  const title = "Batches";
  const lead =
    "Every lesson of the last 30 days, newest first. An undo is exact: the counts become what they would have been without the batch.";
  const element = html(
    "div.stack",
    heading(title, lead),
    html("div.columns.narrow-first", senders.element, html("section.card", list.element)),
    html("div.pinned", undoing.element),
  );
  return { title, element, enter };
}
