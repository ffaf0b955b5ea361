// Runs what the user asks for, and shows why it failed.

import { Problem } from "./api.js";
import { fill, html, notice } from "./dom.js";

/** Runs `task`. If the service refuses, says so in `place` and offers another try. */
export async function attempt(place, task, retried = false) {
  try {
    await task(retried);
  } catch (problem) {
    if (!(problem instanceof Problem)) throw problem;
    const again = () => attempt(fill(place), task, true);
    const button = html(
      "button",
      { onclick: again },
      problem.needsToken ? "Enter a token" : "Try again",
    );
    fill(place, notice("error", html("span", problem.message), button));
  }
}

/** A click handler that ignores clicks while it is at work, so a double click acts once. */
export function action(place, task) {
  let busy = false;
  return async (event) => {
    event?.preventDefault();
    if (busy) return;
    busy = true;
    await attempt(place, task).finally(() => (busy = false));
    // The button may be gone by now, and the keyboard must not lose its place with it.
    if (document.activeElement === document.body) place.focus();
  };
}

/** Runs `task` one at a time. Calls that come meanwhile become one more run, so the last wins. */
export function coalesced(task) {
  let running = null;
  let again = false;
  const run = async () => {
    do {
      again = false;
      await task();
    } while (again);
  };
  return () => {
    again = true;
    return (running ??= run().finally(() => (running = null)));
  };
}
