// All that is held about one user: her rules, reports and verdicts, and their erasure.

import { addressOf } from "./address.js";
import { ask, card, fill, html, notice, table } from "./dom.js";
import { subjectOf } from "./entry.js";
import { Problem } from "./http.js";
import { actions, view } from "./tasks.js";
import { capital, plural, time } from "./words.js";

const PAGE_ROWS = 25;
const VOTES = {
  agreed: "Is the shared label",
  outvoted: "Outvoted or tied",
  held: "Held",
  capped: "Past the day's allowance",
  withdrawn: "Withdrawn",
  expired: "Expired",
};

function pathTo(collection, name) {
  // A browser takes these for steps in the path, however they are escaped.
  if (/^\.\.?$/.test(name)) throw new Problem("a browser cannot send this name; use the command");
  return `${collection}/${encodeURIComponent(name)}`;
}

const quoted = (name) => ["“", html("bdi", name), "”"];
const nothing = (text) => html("p.quiet", text);

function reportsCard(reports) {
  const row = ({ sender, message_id, at, label, vote, is_remembered }) => [
    [sender ? html("bdi", sender) : html("code", message_id), html("small", time(at))],
    [html(`b.${label}`, capital(label)), !is_remembered && html("small", "no longer in her memory")],
    VOTES[vote],
  ];
  const place = html("div.stack");
  function draw(length) {
    const rows = reports.slice(0, length).map(row);
    fill(place, table(["Sender", "She said", "Her vote"], rows));
    older.hidden = length >= reports.length;
    older.onclick = () => draw(length + 4 * PAGE_ROWS);
  }
  const older = html("button.link", "Show older");
  draw(PAGE_ROWS);
  return card("Reports", reports.length ? [place, older] : nothing("She has reported nothing."));
}

function verdictsCard({ user, verdicts }) {
  const row = (entry) => [
    [
      html("a", { href: addressOf("history", { user, id: entry.id }) }, subjectOf(entry)),
      html("small", html("bdi", entry.sender)),
    ],
    [html(`b.${entry.verdict}`, capital(entry.verdict)), html("small", html("bdi", entry.decided_by))],
  ];
  if (!verdicts.length) return card("Verdicts", nothing("The journal holds none for her."));
  return card(
    "Verdicts",
    table(["Message", "Verdict"], verdicts.slice(0, PAGE_ROWS).map(row)),
    html("a", { href: addressOf("history", { user }) }, "All of them, in History"),
  );
}

export function personPart() {
  /** As the address has it. Every action takes her name from the answer that is on screen. */
  let asked = null;
  const acting = actions();

  function changeRule(user, sender, action, onDone = () => {}) {
    acting.run(async ({ change, isCurrent }) => {
      const options = { query: { user }, body: action && { action } };
      await change(action ? "PUT" : "DELETE", pathTo("rules", sender), options);
      if (!isCurrent()) return null;
      onDone();
      await holdings.refresh();
      const done = action ? `${capital(action)}ed ` : "Deleted the rule for ";
      return notice("good", html("span", done, quoted(sender), "."));
    });
  }

  const sender = html("input", { "aria-label": "Sender", required: true, spellcheck: "false" });
  sender.placeholder = "An address or a domain";

  function rulesCard({ user, rules }) {
    const row = (rule) => [
      html("bdi", rule.sender),
      capital(rule.action),
      html("button", { onclick: () => changeRule(user, rule.sender) }, "Delete"),
    ];
    function onsubmit(event) {
      event.preventDefault();
      changeRule(user, sender.value.trim(), event.submitter.value, () => (sender.value = ""));
    }
    const buttons = ["block", "allow"].map((value) => html("button", { value }, capital(value)));
    return card(
      "Rules",
      nothing("They come before her reports. An allow does not apply to mail that may be forged."),
      rules.length > 0 && table(["Sender", "Rule", ""], rules.map(row), { numbers: 1 }),
      html("form.row", { onsubmit }, sender, buttons),
    );
  }

  async function erase({ change, isCurrent }, user) {
    const agreed = await ask(
      ["Erase ", quoted(user), "?"],
      "Erase",
      html("p", "Her reports, votes, rules, batches and journal entries go."),
      nothing("This cannot be undone. Earlier backups still hold her."),
    );
    if (!agreed) return null;
    const { votes, batches, rules, verdicts } = await change("DELETE", pathTo("users", user));
    if (isCurrent()) await holdings.refresh();
    const counts = [
      plural(votes, "vote"),
      plural(batches, "batch", "batches"),
      plural(rules, "rule"),
      plural(verdicts, "verdict"),
    ];
    return notice("good", html("span", "Erased ", quoted(user), `: ${counts.join(", ")}.`));
  }

  const content = html("div.stack");
  const holdings = view({
    content,
    load: (read) => read("GET", pathTo("users", asked)),
    show(person) {
      const onclick = () => acting.run((service) => erase(service, person.user));
      fill(
        content,
        html(
          "div.row.apart",
          html("h2", html("bdi", person.user)),
          html("button", { onclick }, "Erase this user"),
        ),
        html(
          "div.columns",
          reportsCard(person.reports),
          html("div.stack", rulesCard(person), verdictsCard(person)),
        ),
      );
    },
  });

  return {
    element: html(
      "div.stack",
      html("div.row", html("a", { href: addressOf("users") }, "All users")),
      holdings.element,
      html("div.pinned", acting.element),
    ),
    show(user) {
      [asked, sender.value] = [user, ""];
      acting.clear();
      holdings.replace();
    },
  };
}
