// Users' votes that wait for an operator, each with the buttons that decide its message.

import { addressOf } from "./address.js";
import { card, html } from "./dom.js";
import { marker } from "./marks.js";
import { time } from "./words.js";

const WHY = {
  confident_verdict: "against a confident verdict",
  poor_record: "and often contradicts the filter with nobody's backing",
  daily_cap: "past the day's allowance",
};

export const userLink = (user) =>
  html("a", { href: addressOf("users", { user }) }, html("bdi", user));

function item(votes, hasJournal, onChange) {
  const [{ message_id }] = votes;
  const sender = votes.find((vote) => vote.sender)?.sender;
  const name = sender ? ["From ", html("bdi", sender)] : html("code", message_id);
  const href = addressOf("history", { message_id });
  return html(
    "li",
    html(
      "div",
      html("h3", hasJournal ? html("a", { href }, name) : name),
      votes.map(({ user, label, why, at }) =>
        html(
          "p",
          [userLink(user), " says ", html(`b.${label}`, label), `, ${WHY[why]}.`],
          html("small", time(at)),
        ),
      ),
    ),
    marker({ message_id }, message_id, onChange),
  );
}

/** Takes the review's answer. A decided message stays on screen, and with it the undo. */
export function heldCard({ held, journal_days }, onChange = () => {}) {
  const messages = new Map();
  for (const vote of held)
    messages.set(vote.message_id, [...(messages.get(vote.message_id) ?? []), vote]);
  return (
    held.length > 0 &&
    card(
      "Held votes",
      html("p.quiet", "Each acts only for its user so far. Your label outranks all votes."),
      html(
        "ul.held",
        [...messages.values()].map((votes) => item(votes, journal_days > 0, onChange)),
      ),
    )
  );
}
