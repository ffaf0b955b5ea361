// Marking one message as spam or ham, and taking a mark back.

import { html, notice } from "./dom.js";
import { actions } from "./tasks.js";

export function newId() {
  const bytes = crypto.getRandomValues(new Uint8Array(12));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

function effect(receipt, label) {
  if (receipt.overruled)
    return "A later correction gives this message another label, so nothing changed.";
  if (receipt.unchanged) return `It had already been learned as ${label}.`;
  return receipt.relabelled ? `Relabelled as ${label}.` : `Learned as ${label}.`;
}

/** The buttons for one message. `body` is what feedback takes, and `messageId` the id that scoring
 * gave. `onChange` is called when the model has changed. */
export function marker(body, messageId, onChange) {
  const marking = actions();
  /** The marks that have not been undone, oldest first. */
  let marks = [];

  function result(text) {
    const last = marks.at(-1);
    const onclick = () => marking.run((service) => undo(service, last));
    return notice("good", html("span", text), last && html("button.link", { onclick }, "Undo"));
  }

  async function mark({ change }, label) {
    // A repeat has the same id, so the service applies it once, and one undo takes it back.
    if (marks.at(-1)?.label !== label) marks.push({ label, id: newId(), answered: false });
    const last = marks.at(-1);
    try {
      const query = { label, id: last.id, source: "console" };
      const receipt = await change("POST", "feedback", { query, body });
      last.answered = true;
      onChange();
      return result(effect(receipt, label));
    } catch (problem) {
      if (!problem.mayHaveApplied && !last.answered) marks.pop();
      throw problem;
    }
  }

  async function undo({ change, read }, undone) {
    await change("DELETE", `batches/${undone.id}`).catch((problem) => {
      // A mark that got no answer may never have arrived.
      if (problem.status !== 404 || undone.answered) throw problem;
    });
    marks = marks.filter((each) => each !== undone);
    onChange();
    const { label } = await read("GET", `messages/${messageId}`);
    return result(
      label
        ? `Undone. The message remains learned as ${label}, from an earlier lesson.`
        : "Undone. The message is not learned.",
    );
  }

  const buttons = ["spam", "ham"].map((label) =>
    html(
      `button.${label}`,
      { onclick: () => marking.run((service) => mark(service, label)) },
      `Mark as ${label}`,
    ),
  );
  return html("div.stack", html("div.row", buttons), marking.element);
}
