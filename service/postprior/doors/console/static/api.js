// Calls the service, and asks for a token when it wants one. Addresses are relative, so the
// console also works under a proxy's path prefix.

import { ask, html } from "./dom.js";
import { sentence } from "./words.js";

const TOKEN = "postprior-token";
const FOLLOW_MILLISECONDS = 350;
const signOut = document.querySelector("#forget-token");
let asking = null;

signOut.hidden = !sessionStorage.getItem(TOKEN);
signOut.addEventListener("click", () => {
  sessionStorage.removeItem(TOKEN);
  location.reload();
});

export class Problem extends Error {
  constructor(status, detail) {
    super(sentence(detail));
    this.status = status;
    this.needsToken = status === 401 || status === 403;
  }
}

async function send(method, path, { query = {}, body }) {
  const headers = {};
  const token = sessionStorage.getItem(TOKEN);
  // A header takes bytes, one to a character.
  if (token)
    headers.authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}`;
  if (body) headers["content-type"] = body instanceof Blob ? "message/rfc822" : "application/json";
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null));
  const response = await fetch(`v1/${path}?${search}`, {
    method,
    headers,
    body: body instanceof Blob ? body : JSON.stringify(body),
    cache: "no-store",
  }).catch(() => {
    throw new Problem(0, "the service does not answer");
  });
  if (response.ok) return response.json();
  // A proxy's error page is not JSON.
  const { detail } = await response.json().catch(() => ({}));
  throw new Problem(
    response.status,
    detail ?? `the service answered with status ${response.status}`,
  );
}

async function askForToken(problem) {
  const role = problem.message.match(/the (\w+) role/)?.[1];
  const input = html("input", {
    type: "password",
    required: true,
    autocomplete: "current-password",
  });
  const unknown = problem.status === 401 && sessionStorage.getItem(TOKEN);
  const given = await ask(
    "Enter a token",
    "Continue",
    unknown && html("p.spam", "The service does not know that token."),
    html(
      "p",
      role
        ? `This needs a token with the ${role} role${role === "admin" ? "" : " or a higher one"}.`
        : problem.message,
    ),
    html("label.field", "Token", input),
    html(
      "p.quiet",
      "If it is configured as NAME:SECRET, enter the secret. It is kept until this tab closes.",
    ),
  );
  if (given) {
    sessionStorage.setItem(TOKEN, input.value.trim());
    signOut.hidden = false;
  }
  return given;
}

/** The JSON answer, or a `Problem`. A `Blob` body is raw mail. `quietly` never asks for a token. */
export async function call(method, path, options = {}) {
  for (;;) {
    const token = sessionStorage.getItem(TOKEN);
    try {
      return await send(method, path, options);
    } catch (problem) {
      if (!problem.needsToken || options.quietly) throw problem;
      if (token !== sessionStorage.getItem(TOKEN)) continue;
      asking ??= askForToken(problem).finally(() => (asking = null));
      if (!(await asking))
        throw new Problem(problem.status, "this needs a token with a role that allows it");
    }
  }
}

/** A call that changes the model. It returns once other replicas have had time to follow, since
 * behind a balancer the next read may go to one of them. */
export async function change(method, path, options) {
  const answer = await call(method, path, options);
  await new Promise((resolve) => setTimeout(resolve, FOLLOW_MILLISECONDS));
  return answer;
}
