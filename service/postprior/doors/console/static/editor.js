// Where a message is pasted, opened or dropped.

import { card, fill, html, notice } from "./dom.js";
import { plural } from "./words.js";

const MAX_BYTES = 64 << 20;
const SHOWN_BYTES = 64 << 10;
const STARTS_AS_MAIL = /^\s*(From \S+ .*\n)?[\w-]+:.*\n([\w-]+:|[ \t]+\S|\s*\n)/;
const EXAMPLE = `From: Member Rewards <offers@rewards.example.net>
To: you@example.com
Subject: Your free gift is waiting

Dear customer, you have been selected for an exclusive offer.
Click here to claim your free gift before Friday:
http://rewards.example.net/claim

Thanks, and let me know if you have any questions.
`;

/** `message()` gives a request's body: a `Blob` of mail, a JSON message, or null while empty. */
export function editor(onChange) {
  let file = null;
  let chosen = false;

  const text = html("textarea", {
    "aria-label": "The message",
    placeholder: "Paste a message here, with or without its headers, or drop a file on the page.",
    spellcheck: "false",
    oninput: () => {
      guessForm();
      onChange();
    },
  });
  const choose = () => {
    chosen = true;
    onChange();
  };
  const [asMail, asText] = [0, 1].map(() =>
    html("input", { type: "radio", name: "form", onchange: choose }),
  );
  const form = html(
    "fieldset.row",
    html("legend", "Read as"),
    html("label", asMail, "mail with headers"),
    html("label", asText, "plain text"),
  );
  const picker = html("input", {
    type: "file",
    hidden: true,
    onchange: () => open([...picker.files]),
  });
  const note = html("div.announcer", { role: "status" });

  function guessForm() {
    chosen &&= text.value !== "";
    if (!chosen)
      (file || STARTS_AS_MAIL.test(text.value.slice(0, 4096)) ? asMail : asText).checked = true;
  }

  function put(value, blob = null, remark = null) {
    [text.value, file, chosen, picker.value] = [value, blob, false, ""];
    // A file is sent byte for byte, which a text box could not keep.
    text.readOnly = form.disabled = Boolean(blob);
    fill(note, remark);
    guessForm();
    onChange();
  }

  async function open([first, ...others]) {
    if (!first) return;
    const refuse = (reason) => fill(note, notice("error", reason));
    if (others.length)
      return refuse(
        "Drop one message at a time. For many, use postprior score or postprior train.",
      );
    if (first.size > MAX_BYTES) return refuse("That file is over the limit of 64 MiB.");
    const bytes = await first.arrayBuffer().catch(() => null);
    if (!bytes?.byteLength) return refuse("That file is empty, or cannot be read.");
    const blob = new Blob([bytes]);
    const part = blob.size > SHOWN_BYTES ? "; its start is shown" : "";
    const remark = html(
      "p.quiet",
      html("bdi", first.name),
      ` (${plural(blob.size, "byte")}${part}). Clear it to type.`,
    );
    put(await blob.slice(0, SHOWN_BYTES).text(), blob, remark);
  }

  function message() {
    if (file || !text.value.trim()) return file;
    return asMail.checked ? new Blob([text.value.trimStart()]) : { text: text.value };
  }

  guessForm();
  const buttons = html(
    "div.row.corner",
    html("button", { onclick: () => picker.click() }, "Open a file"),
    html("button", { onclick: () => put(EXAMPLE) }, "Use an example"),
    html("button", { onclick: () => put("") }, "Clear"),
  );
  const element = card("Message", buttons, text, note, form, picker);
  element.classList.add("editor");
  return { element, message, open };
}
