// The table of functions, the callers, callees and lines of one function, and the table of hot lines.
/// <reference path="page_text.js" />
/// <reference path="page_colours.js" />
/* global data, weights, marks, symbolOf, isLeading, frameOf, costsBy, lineCosts, STATE, WAKER, byId, append, brief, amount,
   share, signed, relativeChange, changeText, fillFor, hasChanged */
/* exported showFunctions, showLines */
"use strict";

/**
 * @typedef {(symbol: number) => void} Choose
 * @typedef {ReturnType<typeof lineCosts>[number]} Line
 */

const ROWS_AT_A_TIME = 100;
const ROWS_IN_DETAILS = 8;

/**
 * Adds a table, with a button for more rows while there are any.
 * @template Item
 * @param {HTMLElement} parent @param {string[]} headings @param {Item[]} items
 * @param {(row: HTMLElement, item: Item) => void} fill @param {number} shown at first
 */
function appendTable(parent, headings, items, fill, shown) {
  const table = append(parent, "table");
  const head = append(append(table, "thead"), "tr");
  headings.forEach((heading, i) => append(head, "th", heading, i < headings.length - 1 ? "figure" : ""));
  const body = append(table, "tbody");
  const more = append(parent, "button", "", "more");
  /** @param {number} count */
  function extend(count) {
    for (const item of items.slice(body.children.length, body.children.length + count)) fill(append(body, "tr"), item);
    more.textContent = `${(items.length - body.children.length).toLocaleString("en")} more`;
    more.hidden = body.children.length === items.length;
  }
  more.addEventListener("click", () => extend(ROWS_AT_A_TIME));
  extend(shown);
  if (!items.length) append(parent, "p", "None", "faint");
  return head;
}

/** A share with its bar, or in a diff the change.
 * @param {HTMLElement} row @param {number} node @param {number} weight @param {number} change */
function appendFigure(row, node, weight, change) {
  const cell = append(row, "td", "", "figure");
  if (!weight) return;
  append(cell, "span", data.change ? relativeChange(weight, change) : brief(weight), "faint");
  append(cell, "span", data.change ? signed(change, brief) : share(weight, 1));
  if (data.change) cell.classList.add(!hasChanged({ node, change }) ? "faint" : change > 0 ? "slower" : "faster");
  cell.style.setProperty("--bar", share(data.change ? Math.abs(change) : weight));
}

/** @param {HTMLElement} row @param {number} node @param {string} name @param {string} place @param {Choose} choose */
function appendName(row, node, name, place, choose) {
  const cell = append(row, "td", "", "name");
  const colour = data.role[node] ? data.waitColour : data.kinds[frameOf(node).kind][1];
  if (!data.change) append(cell, "i").style.background = fillFor(colour);
  append(cell, "button", name);
  append(cell, "span", place, "faint");
  cell.title = `${name}\n${frameOf(node).place}`;
  row.addEventListener("click", () => choose(symbolOf[node]));
}

/** @param {HTMLElement} parent @param {string} heading @param {Cost[]} costs @param {Choose} choose */
function appendNeighbours(parent, heading, costs, choose) {
  costs.sort((a, b) => Math.abs(b.change) - Math.abs(a.change) || b.total - a.total);
  /** @param {HTMLElement} row @param {Cost} cost */
  function fill(row, { node, total, change }) {
    appendFigure(row, node, total, change);
    appendName(row, node, frameOf(node).name, frameOf(node).shortPlace, choose);
  }
  appendTable(append(parent, "div"), ["Total", heading], costs, fill, ROWS_IN_DETAILS);
}

/** @param {HTMLElement} parent @param {Line[]} lines @param {number} shown @param {Choose} choose */
function appendLines(parent, lines, shown, choose) {
  /** @param {HTMLElement} row @param {Line} line */
  function fill(row, { node, weight, file, number }) {
    appendFigure(row, node, weight, 0);
    appendName(row, node, `${file.slice(file.lastIndexOf("/") + 1) || "?"}:${number}`, node ? frameOf(node).name : "", choose);
  }
  appendTable(parent, ["Share", "Line"], lines, fill, shown);
}

/** @param {Cost | undefined} cost @param {Choose} choose */
function showDetails(cost, choose) {
  const details = byId("details");
  details.replaceChildren();
  if (!cost) return;
  const frame = frameOf(cost.node);
  append(details, "h2", frame.name);
  append(details, "p", frame.place, "faint");
  if (data.change) append(details, "p", changeText(cost.total, cost.change) + (hasChanged(cost) ? "" : ", within noise"));
  else append(details, "p", `Total ${share(cost.total, 1)} (${amount(cost.total)}), self ${share(cost.self, 1)}`);

  /** @param {number} node */
  const isChosen = (node) => symbolOf[node] === symbolOf[cost.node] && data.role[node] !== WAKER;
  appendNeighbours(details, "Callers", costsBy((node) => (isChosen(node) ? data.parent[node] : 0)), choose);
  const callees = costsBy((node) => (isChosen(data.parent[node]) ? node : 0));
  appendNeighbours(details, data.role[cost.node] === STATE ? "Wakers" : "Callees", callees, choose);
  const lines = lineCosts().filter((line) => line.function === frame.function);
  if (lines.length) appendLines(append(details, "div"), lines, ROWS_IN_DETAILS, choose);
}

/** The table is kept while only the chosen row changes, so that it keeps its place and the keyboard's focus. */
let functionTable = { weights: /** @type {object} */ ({}), key: "", costs: /** @type {Cost[]} */ ([]), first: -1 };

/** @param {{search: string, byTotal: boolean, chosen: number}} wanted
 * @param {Choose} choose @param {(byTotal: boolean) => void} sort */
function fillFunctions({ search, byTotal }, choose, sort) {
  const costs = costsBy((node) => (data.role[node] === WAKER || (isLeading[node] && !weights.self[node]) ? 0 : node));
  /** @param {Cost} cost */
  const size = (cost) => Math.abs(data.change ? (byTotal ? cost.change : cost.selfChange) : byTotal ? cost.total : cost.self);
  const listed = costs.filter((cost) => !search || marks.own[cost.node]).sort((a, b) => size(b) - size(a) || b.total - a.total);
  /** @param {HTMLElement} row @param {Cost} cost */
  function fill(row, { node, self, total, selfChange, change }) {
    appendFigure(row, node, self, selfChange);
    appendFigure(row, node, total, change);
    appendName(row, node, frameOf(node).name, frameOf(node).shortPlace, choose);
    row.dataset.symbol = String(symbolOf[node]);
  }
  byId("function-list").replaceChildren();
  const head = appendTable(byId("function-list"), ["", "", "Function"], listed, fill, ROWS_AT_A_TIME);
  ["Self", "Total"].forEach((heading, i) => {
    append(head.children[i], "button", heading).addEventListener("click", () => sort(i === 1));
  });
  head.children[Number(byTotal)].setAttribute("aria-sort", "descending");
  return { costs, first: symbolOf[listed[0]?.node ?? 0] };
}

/** @param {{search: string, byTotal: boolean, chosen: number}} wanted
 * @param {Choose} choose @param {(byTotal: boolean) => void} sort */
function showFunctions(wanted, choose, sort) {
  const key = `${wanted.byTotal} ${fillFor(0)} ${wanted.search}`;
  if (functionTable.weights !== weights || functionTable.key !== key) {
    functionTable = { weights, key, ...fillFunctions(wanted, choose, sort) };
  }
  /** @param {number} symbol */
  const costOf = (symbol) => functionTable.costs.find((cost) => symbolOf[cost.node] === symbol);
  const cost = costOf(wanted.chosen) ?? costOf(functionTable.first);
  for (const row of byId("function-list").querySelectorAll("tr")) {
    row.classList.toggle("chosen", row.dataset.symbol === String(symbolOf[cost?.node ?? 0]));
  }
  showDetails(cost, choose);
}

/** @param {string} search @param {Choose} choose */
function showLines(search, choose) {
  /** @param {Line} line */
  const isWanted = ({ node, file, number }) => marks.own[node] || `${file}:${number}`.toLowerCase().includes(search.toLowerCase());
  byId("lines").replaceChildren();
  appendLines(byId("lines"), lineCosts().filter(isWanted), ROWS_AT_A_TIME, choose);
}
