// The boxes of the flame graph, upright or inverted. A box's children are worked out only when they are asked
// for, so the size of the tree hardly matters.
/// <reference path="page_model.js" />
/* global data, nodeCount, weights, marks, symbolOf, firstChild, nextSibling, isLeading */
/* exported rootBox, childrenOf, pathOf, boxAtPath, holdsMatch, matchingBoxes */
"use strict";

/**
 * A box stands for one node of the tree, or, once inverted, for several stacks that end alike.
 * @typedef {object} Box
 * @property {Box | null} parent
 * @property {boolean} inverted
 * @property {number} node
 * @property {number} total
 * @property {number} waiting
 * @property {number} change
 * @property {number} ownChange the part of the change that is in the function's own code
 * @property {number[]} [stacks] pairs: a stack's last node, and the node that it has been followed up to
 * @property {Box[]} [children]
 * @property {number} [inChildren] their weight
 */

const MAX_SEARCHED_BOXES = 200000;

/** Frames that --group-by asked for stay in front of an inverted stack. Otherwise the process is its last caller.
 * @param {number} node */
const staysInFront = (node) => node === 0 || (data.grouped && isLeading[node] === 1);

/** @type {Map<number, number[]>} for an inverted graph: by the last frame in front, as in Box */
let stacksBehind = new Map();

/** @param {Box | null} parent @param {number} node @param {boolean} inverted @returns {Box} */
function boxOf(parent, node, inverted) {
  const { total, waiting, change, selfChange } = weights;
  return { parent, inverted, node, total: total[node], waiting: waiting[node], change: change[node], ownChange: selfChange[node] };
}

/** Starts a graph of the current weights. @param {boolean} inverted */
function rootBox(inverted) {
  const front = new Int32Array(inverted ? nodeCount : 0);
  stacksBehind = new Map();
  for (let node = 1; node < front.length; node++) {
    front[node] = staysInFront(node) ? node : front[data.parent[node]];
    if (front[node] === node || weights.self[node] === 0) continue;
    if (!stacksBehind.has(front[node])) stacksBehind.set(front[node], []);
    stacksBehind.get(front[node])?.push(node, node);
  }
  return boxOf(null, 0, inverted);
}

/** @param {Box} box @returns {Box[]} */
function callersOf(box) {
  const stacks = box.stacks ?? stacksBehind.get(box.node) ?? [];
  /** @type {Map<number, Box>} */
  const bySymbol = new Map();
  for (let i = 0; i < stacks.length; i += 2) {
    const last = stacks[i];
    const node = stacks[i + 1];
    if (staysInFront(node)) continue;
    let caller = bySymbol.get(symbolOf[node]);
    if (!caller) {
      caller = { parent: box, inverted: true, node, total: 0, waiting: 0, change: 0, ownChange: 0, stacks: [] };
      bySymbol.set(symbolOf[node], caller);
    }
    caller.total += weights.self[last];
    caller.waiting += data.role[last] ? weights.self[last] : 0;
    caller.change += weights.selfChange[last];
    caller.ownChange += node === last ? weights.selfChange[last] : 0;
    caller.stacks?.push(last, data.parent[node]);
  }
  return [...bySymbol.values()];
}

/** Heaviest first. @param {Box} box */
function childrenOf(box) {
  if (box.children) return box.children;
  const children = box.inverted ? callersOf(box) : [];
  for (let node = box.stacks ? 0 : firstChild[box.node]; node; node = nextSibling[node]) {
    if (weights.total[node] > 0 && (!box.inverted || staysInFront(node))) children.push(boxOf(box, node, box.inverted));
  }
  box.inChildren = children.reduce((sum, child) => sum + child.total, 0);
  box.children = children.sort((a, b) => b.total - a.total);
  return children;
}

/** What tells a box from its siblings, in any range of time. @param {Box} box */
const keyOf = (box) => (box.stacks ? symbolOf[box.node] : data.frame[box.node]);

/** @param {Box} box */
function pathOf(box) {
  const path = [];
  for (; box.parent; box = box.parent) path.push(keyOf(box));
  return path.reverse();
}

/** Follows a path as far as it leads. @param {Box} box @param {number[]} path */
function boxAtPath(box, path) {
  for (const key of path) {
    const next = childrenOf(box).find((child) => keyOf(child) === key);
    if (!next) break;
    box = next;
  }
  return box;
}

/** Whether the box or one beyond it matches. Upright, it is also true of a box that a match calls.
 * @param {Box} box */
function holdsMatch(box) {
  if (!box.stacks) return marks.weight[box.node] > 0;
  return marks.own[box.node] === 1 || box.stacks.some((node, i) => i % 2 === 1 && marks.onStack[node] === 1);
}

/** The matches that are not inside another, heaviest first. An inverted graph can be too large to find them all.
 * @param {Box} root */
function matchingBoxes(root) {
  const found = [];
  const pending = [root];
  for (let left = root.inverted ? MAX_SEARCHED_BOXES : Infinity; pending.length && left > 0; left--) {
    const box = /** @type {Box} */ (pending.pop());
    if (marks.own[box.node]) found.push(box);
    else for (const child of childrenOf(box).filter(holdsMatch).reverse()) pending.push(child);
  }
  return { boxes: found.sort((a, b) => b.total - a.total), isAll: pending.length === 0 };
}
