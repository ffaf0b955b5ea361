// Shows the page that the address names. A page is made once, and keeps what was typed into it.

import { batchesPage } from "./batches.js";
import { fill } from "./dom.js";
import { priorPage } from "./prior.js";
import { statusPage } from "./status.js";
import { tryPage } from "./try.js";

const pages = new Map([
  ["#status", statusPage()],
  ["#try", tryPage()],
  ["#prior", priorPage()],
  ["#batches", batchesPage()],
]);

function show() {
  const hash = pages.has(location.hash) ? location.hash : "#status";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === hash ? "page" : null;
    if (link.hash === hash) document.title = `${link.textContent} · Postprior`;
  }
  const page = pages.get(hash);
  fill(document.querySelector("main"), page.element);
  page.refresh();
}

addEventListener("hashchange", () => {
  show();
  document.querySelector("h1").focus();
});

// A file dropped anywhere is a message to try. Left to itself, the browser would open it.
addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dropping");
});
addEventListener("dragleave", () => document.body.classList.remove("dropping"));
addEventListener("drop", (event) => {
  document.body.classList.remove("dropping");
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  location.hash = "#try";
  pages.get("#try").open(event.dataTransfer.files);
});

show();
