// Log-odds: the scale on which a prior and evidence add up.

import { html } from "./dom.js";
import { priorPercent } from "./words.js";

export const logit = (share) => Math.log(share / (1 - share));
const expit = (logOdds) => 1 / (1 + Math.exp(-logOdds));

/** A slider for a prior from 0.1% to 99.9%, in even steps of log-odds. */
export function priorSlider(label, onMove) {
  const input = html("input", {
    type: "range",
    min: -6.9,
    max: 6.9,
    step: 0.1,
    "aria-label": label,
  });
  input.addEventListener("input", () => {
    const exact = expit(input.valueAsNumber);
    const share = Number(exact.toFixed(Math.min(exact, 1 - exact) < 0.01 ? 4 : 3));
    input.setAttribute("aria-valuetext", priorPercent(share));
    onMove(share);
  });
  const show = (share) => {
    input.value = logit(share);
    input.setAttribute("aria-valuetext", priorPercent(share));
  };
  return { input, show };
}

/** Rounds to hundredths so that the rounded parts still add up to the rounded total. */
export function roundTogether(parts, total) {
  const cents = parts.map((part) => Math.floor(part * 100));
  const short = Math.round(total * 100) - cents.reduce((sum, each) => sum + each, 0);
  const remainder = (index) => parts[index] * 100 - cents[index];
  const order = [...parts.keys()].sort((a, b) => remainder(b) - remainder(a));
  for (const index of order.slice(0, short)) cents[index] += 1;
  return [cents.map((each) => each / 100), Math.round(total * 100) / 100];
}
