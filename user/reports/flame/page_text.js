// Figures as people read them, and the one way in which text enters the page: never as markup.
/// <reference path="page_model.js" />
/* global data, weights */
/* exported byId, append, timeText, brief, amount, share, signed, relativeChange, changeText */
"use strict";

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {Element} parent @param {string} tag */
function append(parent, tag, text = "", className = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  if (className) element.className = className;
  return element;
}

const countFormat = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });

/** @param {number} seconds */
function timeText(seconds) {
  if (seconds >= 0.9995) return `${seconds.toFixed(2)} s`;
  return seconds ? `${(seconds * 1000).toPrecision(3)} ms` : "0 ms";
}

/** @param {number} bytes */
function sizeText(bytes) {
  const units = ["B", "KB", "MB", "GB", "TB"];
  let unit = 0;
  for (; bytes >= 999.5 && unit + 1 < units.length; unit++) bytes /= 1024;
  return `${unit ? Number(bytes.toPrecision(3)) : Math.round(bytes)} ${units[unit]}`;
}

/** A time or a size where that is known, else a bare count. @param {number} weight */
function brief(weight) {
  if (data.weighsBytes) return sizeText(weight);
  return data.secondsPerWeight ? timeText(weight * data.secondsPerWeight) : countFormat.format(weight);
}

/** @param {number} weight */
function amount(weight) {
  if (data.weighsBytes) return brief(weight);
  const counted = `${countFormat.format(weight)} ${data.unit}`;
  if (!data.secondsPerWeight) return counted;
  return data.unit === "samples" && !data.change ? `${counted}, ${brief(weight)}` : brief(weight);
}

/** @param {number} weight */
const share = (weight, digits = 2) => `${((100 * weight) / (weights.total[0] || 1)).toFixed(digits)}%`;

/** @param {number} change @param {(size: number) => string} format */
const signed = (change, format) => (change < 0 ? "-" : "+") + format(Math.abs(change));

/** @param {number} mean of before and after @param {number} change */
function relativeChange(mean, change) {
  const before = mean - change / 2;
  return before > 1e-9 * mean ? signed(change, (size) => `${((100 * size) / before).toFixed(1)}%`) : "new";
}

/** @param {number} mean of before and after @param {number} change */
function changeText(mean, change) {
  const [before, after] = [-1, 1].map((sign) => amount(Math.max(mean + (sign * change) / 2, 0)));
  return `${signed(change, amount)} (${relativeChange(mean, change)}), before ${before}, after ${after}`;
}
