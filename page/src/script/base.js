// Elements, embedded data and numbers. Text goes into a page only through `textContent`.
"use strict";

/** How many digits a number is shown with, unless that would make it look round, and at most then. */
const [DIGITS, MOST_DIGITS] = [4, 9];

function add(parent, tag, attributes = {}, text = "") {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

const readData = (id) => JSON.parse(document.getElementById(id).textContent);
const isNumber = (value) => typeof value === "number";
const isKnown = (value) => !Number.isNaN(value);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

/** The index of the last of the sorted rows whose first cell is at most `x`, or -1. */
function lastUpTo(rows, x) {
  let [low, high] = [0, rows.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    rows[middle][0] <= x ? (low = middle + 1) : (high = middle);
  }
  return low - 1;
}

/** A short number. 2.0001 keeps its digits, and one still nearer is ≈2: as 2 it would seem to meet a limit of 2. */
function numeral(value, digits = DIGITS) {
  if (!Number.isFinite(value)) return isKnown(value) ? (value < 0 ? "-∞" : "∞") : "unknown";
  if (Number.isSafeInteger(value)) return String(value);
  const to = (count) => Number(value.toPrecision(count));
  const size = Math.abs(value);
  if (size < 1e10) digits = Math.max(digits, Math.ceil(Math.log10(size)));
  const seemsRound = () => to(digits) !== value && to(digits) === to(digits - 1);
  while (digits < MOST_DIGITS && seemsRound()) digits += 1;
  return (seemsRound() ? "≈" : "") + (size >= 1e10 || size < 1e-5 ? to(digits).toExponential() : to(digits));
}

/** A value of an axis, by its name or with its unit. */
function quantity(axis, value, digits) {
  return axis.levels?.[value] ?? `${numeral(value, digits)} ${isKnown(value) ? axis.unit : ""}`.trim();
}

const between = (axis, low, high, digits) =>
  [...new Set([low, high].map((value) => quantity(axis, value, digits)))].join(" to ");

/** Runs `work` once before the next frame, however often the result is called until then. */
function oncePerFrame(work) {
  let isDue = false;
  return () => {
    if (!isDue) requestAnimationFrame(() => ((isDue = false), work()));
    isDue = true;
  };
}
