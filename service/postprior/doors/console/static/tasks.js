// The two ways in which a page uses the service: a view reads, and an action changes. Both show
// that they are busy, say why they failed, and drop an answer whose question has been replaced.

import { account } from "./account.js";
import { change, read } from "./api.js";
import { checkConnection, connection } from "./connection.js";
import { fill, html, notice } from "./dom.js";
import { Problem } from "./http.js";

/** Options for `refresh` and `replace`: wait for a pause before loading. */
export const WHILE_TYPING = { delayMilliseconds: 120 };

const busySign = (text) => html("p.busy", text);

function problemNotice(kind, text, problem, retry) {
  const label = problem.needsToken ? "Enter a token" : "Try again";
  const canRetry = retry && (problem.needsToken || problem.isTemporary || problem.status >= 500);
  return notice(kind, html("span", text), canRetry && html("button", { onclick: retry }, label));
}

/** Gives `{answer}` or `{problem}`. Any other error is a bug, and is also reported as one. */
async function settle(task) {
  try {
    return { answer: await task() };
  } catch (error) {
    if (error instanceof Problem) return { problem: error };
    reportError(error);
    return { problem: new Problem("the console failed; reload the page") };
  }
}

/**
 * A part of a page that shows an answer from the service.
 *
 * `load(read)` gets the answer, with `read(method, path, options)`. `show(answer)` draws it in
 * `content` and `alsoShownIn`, which are hidden while there is none. Put the view's `element` on
 * the page. It loads again by itself after an outage, and a `live` one every few seconds.
 */
export function view({ content, alsoShownIn = [], load, show, live = false }) {
  const status = html("div.announcer.view-status", { role: "status" });
  const element = html("div.view", status, content);
  let loading = null;
  let failure = null;
  const setParts = (properties) =>
    [content, ...alsoShownIn].forEach((part) => Object.assign(part, properties));
  setParts({ hidden: true });

  async function run({ quietly = false, delayMilliseconds = 0 } = {}) {
    loading?.abort();
    const { signal } = (loading = new AbortController());
    if (!quietly) {
      failure = null;
      setParts({ ariaBusy: "true" });
      fill(status, busySign("Loading…"));
    }
    if (delayMilliseconds) await new Promise((resolve) => setTimeout(resolve, delayMilliseconds));
    if (signal.aborted) return;
    const { problem } = await settle(async () => {
      const answer = await load((method, path, options) =>
        read(method, path, { signal, quietly, ...options }),
      );
      if (signal.aborted) return;
      setParts({ hidden: !answer });
      if (answer) show(answer);
    });
    if (signal.aborted) return;
    loading = null;
    setParts({ ariaBusy: null });
    if (problem?.isTemporary && !quietly) checkConnection();
    // A live view's last answer is only old, which the banner says.
    if (problem && !(quietly && problem.isTemporary)) setParts({ hidden: true });
    status.classList.toggle("temporary", Boolean(problem?.isTemporary));
    // The same error is not drawn again, or its button would lose the focus.
    if (!problem) fill(status);
    else if (problem.message !== failure?.message)
      fill(
        status,
        problemNotice("error", problem.message, problem, () => run()),
      );
    failure = problem;
  }

  const loadQuietly = () => element.isConnected && !loading && run({ quietly: true });
  connection.addEventListener("recovered", loadQuietly);
  account.addEventListener("signed-in", () => failure && loadQuietly());
  if (live) connection.addEventListener("checked", loadQuietly);

  return {
    element,
    /** Loads again. The old answer stays, dimmed, until the new one comes. */
    refresh: run,
    /** Loads the answer to another question. The old answer goes at once. */
    replace(options) {
      setParts({ hidden: true });
      return run(options);
    },
  };
}

/** Reports, above the page, the failure of an action whose own place is no longer on screen. */
function reportUnseen(problem) {
  const place = document.querySelector("#unseen");
  const text = `Something that you asked for earlier may not have been done. ${problem.message}`;
  const dismiss = html("button", { onclick: () => fill(place) }, "Dismiss");
  fill(place, notice("warning", html("span", text), dismiss));
}

/**
 * A place for what the user does, and for how it went. Put its `element` near the buttons.
 *
 * `run(task)` calls `task({read, change, isCurrent})` and shows what it returns. It ignores calls
 * while one is running, so a double click acts once. "Try again" calls the same task, so a task
 * must hold the values that were on screen at the click, and not look them up later.
 */
export function actions() {
  const element = html("div.announcer", { role: "status", tabindex: -1 });
  let running = null;
  let onRecovery = null;

  function clear() {
    running = onRecovery = null;
    fill(element);
  }

  async function run(task) {
    if (running) return;
    clear();
    const mine = (running = Symbol());
    const isCurrent = () => running === mine;
    fill(element, busySign("Working…"));
    const { answer, problem } = await settle(() => task({ read, change, isCurrent }));
    if (problem?.isTemporary) checkConnection();
    if (problem?.status != null && !(isCurrent() && element.checkVisibility()))
      reportUnseen(problem);
    if (!isCurrent()) return;
    running = null;
    fill(element, problem ? report(problem, () => run(task)) : answer);
    // The button may be gone by now, and the keyboard must not lose its place with it.
    if (document.activeElement === document.body) element.focus({ preventScroll: true });
  }

  function report(problem, retry) {
    const doubt = problem.mayHaveApplied && "Your change may not have been made.";
    if (problem.isTemporary)
      onRecovery = () => fill(element, doubt && problemNotice("warning", doubt, problem, retry));
    return problemNotice("error", `${problem.message} ${doubt || ""}`, problem, retry);
  }

  connection.addEventListener("recovered", () => onRecovery?.());
  /** `clear` is for when the page moves on: a task that is still running then shows nothing. */
  return { element, run, clear };
}
