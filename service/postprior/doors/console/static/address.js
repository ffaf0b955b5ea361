// The part of the address after "#": the name of a page, and its parameters.

import { queryString } from "./http.js";

export function addressOf(page, parameters = {}) {
  const query = queryString(parameters);
  return query ? `#${page}?${query}` : `#${page}`;
}

export function currentAddress() {
  const [, page, query] = location.hash.match(/^#?([^?]*)(.*)/);
  return { page, parameters: Object.fromEntries(new URLSearchParams(query)) };
}
