// The profile that the page holds, and its weights in the selected range of time. It draws nothing.
/* exported data, nodeCount, allFrames, siteNode, wholeWeights, STATE, WAKER, symbolOf, weights, selectBins, firstChild, nextSibling, ownerOf, isLeading,
   frameOf, costsBy, lineCosts, marks, markMatches */
"use strict";

/**
 * Cells in columns. Each gives a site `weight` in each of `span` bins, from `first` on.
 * @typedef {object} Timeline
 * @property {number} bins
 * @property {number} binSeconds
 * @property {number} seconds
 * @property {[number, number][]} recorded empty if all of it was
 * @property {number[]} site
 * @property {number[]} first
 * @property {number[]} span
 * @property {number[]} weight
 */

/**
 * The call tree is in columns, by node. Node 0 is the root, and parents come first. A site is a node and a line.
 * @typedef {object} Data
 * @property {string} title
 * @property {string} unit
 * @property {boolean} weighsBytes
 * @property {number} secondsPerWeight
 * @property {number} leastShare
 * @property {boolean} inverted
 * @property {boolean} grouped whether the user chose the leading frames
 * @property {number} labelKind
 * @property {number} waitColour
 * @property {number} wakerColour
 * @property {[string, number][]} kinds name and colour
 * @property {[string, string, number, number, number, number, string][]} frames as in Frame
 * @property {number[]} parent
 * @property {number[]} frame
 * @property {number[]} role 0, STATE or WAKER
 * @property {number[]} self in a diff, the mean of before and after
 * @property {number[]} [change] in self weight
 * @property {number[]} [verdict] the sign of the function's change, or 0 within noise
 * @property {string[]} [facts]
 * @property {string[]} [verdicts]
 * @property {[number, number, string][]} [lines] function, number and file
 * @property {number[]} [siteNode]
 * @property {number[]} [siteLine]
 * @property {number[]} [siteWeight]
 * @property {Timeline} [timeline]
 */

/**
 * @typedef {{name: string, place: string, colour: number, kind: number, function: number, inlined: number,
 *   shortPlace: string}} Frame
 * @typedef {{node: number, self: number, total: number, selfChange: number, change: number}} Cost
 */

const STATE = 1;
const WAKER = 2;

const data = /** @type {Data} */ (JSON.parse(document.getElementById("data")?.textContent ?? ""));
const nodeCount = data.parent.length;
const { siteNode = [], siteLine = [], siteWeight = [] } = data;

/** @type {Frame[]} */
const allFrames = data.frames.map(([name, place, colour, kind, id, inlined, shortPlace]) => {
  return { name, place, colour, kind, function: id, inlined, shortPlace };
});
/** @type {Frame} */
const rootFrame = { name: "all", place: "", colour: 0xd4d4d4, kind: data.labelKind, function: -1, inlined: 0, shortPlace: "" };

/** @param {number} node */
const frameOf = (node) => (node ? allFrames[data.frame[node]] : rootFrame);

/** By node: a number that is the same for a function's inlined and real frames. -1 for the root. */
const symbolOf = (() => {
  /** @type {Map<string, number>} */
  const known = new Map();
  const byFrame = allFrames.map((frame, id) => {
    const key = `${frame.function} ${frame.name}`;
    if (!known.has(key)) known.set(key, id);
    return known.get(key) ?? id;
  });
  return new Int32Array(nodeCount).map((_, node) => (node ? byFrame[data.frame[node]] : -1));
})();

const firstChild = new Int32Array(nodeCount);
const nextSibling = new Int32Array(nodeCount);
const subtreeSize = new Int32Array(nodeCount).fill(1);
for (let node = nodeCount - 1; node > 0; node--) {
  const parent = data.parent[node];
  nextSibling[node] = firstChild[parent];
  firstChild[parent] = node;
  subtreeSize[parent] += subtreeSize[node];
}

/** The node that gets the self time of a stack: its last, or for a wait its state frame. */
const ownerOf = new Int32Array(nodeCount);
/** Whether a node is the root, or a frame in front of the stacks, such as the process. */
const isLeading = new Uint8Array(nodeCount).fill(1, 0, 1);
for (let node = 1; node < nodeCount; node++) {
  const parent = data.parent[node];
  const { name, kind } = frameOf(node);
  ownerOf[node] = data.role[node] === WAKER ? ownerOf[parent] : node;
  const isLabel = kind === data.labelKind && name !== "[incomplete]" && !data.role[node];
  isLeading[node] = Number(isLeading[parent] && isLabel && firstChild[node] > 0);
}

const depthFirst = new Int32Array(nodeCount);
for (let at = 1, node = firstChild[0]; node; at++) {
  depthFirst[at] = node;
  let next = firstChild[node];
  for (; node && !next; node = data.parent[node]) next = nextSibling[node];
  node = next;
}

/** @param {ArrayLike<number>} own by node */
function withDescendants(own) {
  const sums = new Float64Array(own);
  for (let node = nodeCount - 1; node > 0; node--) sums[data.parent[node]] += sums[node];
  return sums;
}

const selfChanges = data.change ? new Float64Array(data.change) : new Float64Array(nodeCount);
const totalChanges = withDescendants(selfChanges);

/** @param {ArrayLike<number>} ending by the last node of a stack @param {ArrayLike<number>} sites */
function weigh(ending, sites) {
  const self = new Float64Array(nodeCount);
  const waits = new Float64Array(nodeCount);
  for (let node = 0; node < nodeCount; node++) {
    self[ownerOf[node]] += ending[node];
    if (data.role[node]) waits[node] = ending[node];
  }
  const [total, waiting] = [ending, waits].map(withDescendants);
  return { sites, self, total, waiting, selfChange: selfChanges, change: totalChanges };
}

const wholeWeights = weigh(data.self, siteWeight);
let weights = wholeWeights;

/** @param {number[]} range the first bin and the one past the last; empty for the whole profile */
function selectBins([from, to]) {
  weights = wholeWeights;
  if (!data.timeline || to === undefined) return;
  const { site, first, span, weight } = data.timeline;
  const sites = new Float64Array(siteNode.length);
  const ending = new Float64Array(nodeCount);
  for (let cell = 0; cell < site.length; cell++) {
    const bins = Math.min(first[cell] + span[cell], to) - Math.max(first[cell], from);
    if (bins <= 0) continue;
    sites[site[cell]] += bins * weight[cell];
    ending[siteNode[site[cell]]] += bins * weight[cell];
  }
  weights = weigh(ending, sites);
}

/**
 * Adds up nodes by a symbol. A stack counts once in each total, however often it has the symbol.
 * @param {(node: number) => number} namedBy the node whose symbol gets this node's weight, or 0 for none
 */
function costsBy(namedBy) {
  /** @type {(Cost & {countedUpTo: number})[]} */
  const bySymbol = new Array(allFrames.length);
  for (let at = 1; at < nodeCount; at++) {
    const node = depthFirst[at];
    const named = weights.total[node] > 0 ? namedBy(node) : 0;
    if (!named) continue;
    const cost = (bySymbol[symbolOf[named]] ??= { node: named, self: 0, total: 0, selfChange: 0, change: 0, countedUpTo: 0 });
    cost.self += weights.self[node];
    cost.selfChange += weights.selfChange[node];
    if (at < cost.countedUpTo) continue;
    cost.total += weights.total[node];
    cost.change += weights.change[node];
    cost.countedUpTo = at + subtreeSize[node];
  }
  return /** @type {Cost[]} */ (bySymbol.filter(Boolean));
}

/** Heaviest first. A line's `node` is one of its function, or 0 if the tree has left that out. */
function lineCosts() {
  const lines = (data.lines ?? []).map(([id, number, file]) => ({ function: id, number, file, node: 0, weight: 0 }));
  siteLine.forEach((id, site) => {
    const line = lines[id];
    if (id && !line.weight && weights.sites[site]) {
      line.node = ownerOf[siteNode[site]];
      while (line.node && frameOf(line.node).function !== line.function) line.node = data.parent[line.node];
    }
    line.weight += weights.sites[site];
  });
  return lines.filter((line) => line.number && line.weight > 0).sort((a, b) => b.weight - a.weight);
}

/** By node: whether it matches the search, whether its stack does, and the weight of such stacks through it. */
const marks = { own: new Uint8Array(nodeCount), onStack: new Uint8Array(nodeCount), weight: new Float64Array(nodeCount) };

/** @param {(name: string) => boolean} isWanted */
function markMatches(isWanted) {
  const byFrame = Uint8Array.from(allFrames, (frame) => Number(isWanted(frame.name)));
  marks.weight.fill(0);
  for (let node = 1; node < nodeCount; node++) {
    marks.own[node] = byFrame[data.frame[node]];
    marks.onStack[node] = marks.own[node] | marks.onStack[data.parent[node]];
  }
  for (let node = nodeCount - 1; node > 0; node--) {
    if (marks.onStack[node]) marks.weight[node] = weights.total[node];
    marks.weight[data.parent[node]] += marks.weight[node];
  }
}
