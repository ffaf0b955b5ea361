// What was taught, by whom and when, and its undo.

import { Problem, call } from "./api.js";
import { announcer, ask, fill, heading, html, notice } from "./dom.js";
import { action, attempt } from "./tasks.js";
import { capital, count, plural, time } from "./words.js";

const PAGE = 25;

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

export function batchesPage() {
  let source = null;
  let cursor = null;
  let loads = 0;

  const said = announcer();
  const rows = html("tbody");
  const names = ["When", "Source", "Kind", "Messages"].map((name) =>
    html("th", { scope: "col" }, name),
  );
  const table = html("table.batches", html("thead", html("tr", names, html("td"))), rows);
  const empty = html("p.empty");
  const wanted = html("input", {
    type: "search",
    placeholder: "Any source",
    "aria-label": "Source",
  });
  const older = html("button", { onclick: action(said, () => load(cursor)) }, "Show older");
  const undoAll = html(
    "button",
    {
      type: "button",
      onclick: action(said, () => undo("batches", { source }).then((done) => done && load())),
    },
    "Undo all from this source",
  );

  /** Says what would happen, asks, and does it. */
  async function undo(path, query) {
    const plan = await call("DELETE", path, { query: { ...query, dry_run: true } });
    if (!plan.batches) {
      fill(said, notice("good", "That has been undone already."));
      return true;
    }
    const title = `Undo ${plan.batches === 1 ? "this batch" : `${count(plan.batches)} batches`}?`;
    if (
      !(await ask(
        title,
        "Undo",
        consequences(plan),
        html("p.quiet", "An undo is final. To bring the messages back, teach them again."),
      ))
    )
      return false;
    const done = await call("DELETE", path, { query });
    fill(
      said,
      notice(
        "good",
        `Undid ${plural(done.batches, "batch", "batches")}: ${count(done.removed)} unlearned, ${count(done.restored)} back to an earlier label.`,
      ),
    );
    return true;
  }

  function row(batch) {
    const path = `batches/${encodeURIComponent(batch.id)}`;
    const undoOne = action(said, async () => {
      // A browser takes these for steps in the path, however they are escaped.
      if (/^\.\.?$/.test(batch.id))
        throw new Problem(
          0,
          "a browser cannot name this batch; undo it with postprior batches undo",
        );
      if (await undo(path, {})) element.replaceWith(row(await call("GET", path)));
    });
    const element = html(
      batch.undone_at ? "tr.undone" : "tr",
      html("th", { scope: "row" }, time(batch.received_at), html("small", html("bdi", batch.id))),
      html(
        "td",
        batch.source
          ? html(
              "button.link",
              { title: "Show only this source", onclick: action(said, () => select(batch.source)) },
              html("bdi", batch.source),
            )
          : html("span.quiet", "not named"),
        batch.token && html("small", `token ${batch.token}`),
      ),
      html("td", html("span.tag", capital(batch.kind))),
      html("td", effect(batch)),
      html("td.number", batch.undone_at ? "Undone" : html("button", { onclick: undoOne }, "Undo")),
    );
    return element;
  }

  async function load(after = null) {
    const mine = ++loads;
    const page = await call("GET", "batches", { query: { limit: PAGE, cursor: after, source } });
    if (mine !== loads) return;
    fill(rows, after && [...rows.children], page.batches.map(row));
    cursor = page.next;
    const none = !rows.children.length;
    [body.hidden, table.hidden, empty.hidden, older.hidden, undoAll.hidden] = [
      false,
      none,
      !none,
      !cursor,
      none || !source,
    ];
    fill(
      empty,
      source ? "No batch has exactly this source." : "Nothing has been taught in the last 30 days.",
    );
  }

  function select(name) {
    [source, wanted.value] = [name || null, name];
    fill(said);
    return load();
  }

  wanted.addEventListener("input", () => wanted.value || attempt(said, () => select("")));
  const filter = html(
    "form.row",
    { onsubmit: action(said, () => select(wanted.value.trim())) },
    wanted,
    html("button", "Filter"),
    undoAll,
  );
  const body = html("section.card", { hidden: true }, filter, table, empty, html("div.row", older));
  const lead =
    "Every lesson of the last 30 days, newest first. An undo is exact: the counts become what they would have been without the batch.";
  return {
    element: html("div.stack", heading("Batches", lead), said, body),
    refresh: () => attempt(fill(said), () => load()),
  };
}
