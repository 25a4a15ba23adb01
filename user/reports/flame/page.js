// Draws the flame graph page. A box's children are worked out only once it is wide enough to show them, and
// only the rows in sight are painted, so the size of the tree hardly matters.
"use strict";

(() => {
  /**
   * The call tree in columns, by node. Node 0 is the root, and parents come first.
   * @typedef {object} Data
   * @property {string} title
   * @property {string} unit
   * @property {number} secondsPerWeight
   * @property {number} leastShare
   * @property {boolean} inverted
   * @property {number} labelKind
   * @property {[string, string][]} kinds name and colour
   * @property {[string, string, string, number][]} frames name, place, colour and kind
   * @property {number[]} parent
   * @property {number[]} frame
   * @property {number[]} self in a differential graph, the mean of before and after
   * @property {number[]} [change] in self weight
   * @property {number[]} [verdict] the sign of the function's change, or 0 within noise
   */

  /**
   * A box stands for one node of the tree, or, once inverted, for several stacks that end alike.
   * @typedef {object} Box
   * @property {Box | null} parent
   * @property {number} node
   * @property {number} total
   * @property {number} change
   * @property {number[]} [stacks] pairs: a stack's last node, and the node that it has been followed up to
   * @property {Box[]} [children]
   * @property {number} [inChildren] their weight
   */

  /** @typedef {{box: Box, x: number, width: number}} Placed */

  const ROW = 18;
  const COLUMN_WIDTH = 7.25;
  const LEAST_PIXELS = 0.4;
  const SLOWER = "rgb(240 96 90";
  const FASTER = "rgb(90 150 240";
  const NARROW = "#f0f0f0";
  const UNCHANGED = "#e4e4e4";

  /** @param {string} id */
  const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
  const data = /** @type {Data} */ (JSON.parse(byId("data").textContent ?? ""));
  const canvas = /** @type {HTMLCanvasElement} */ (byId("graph"));
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const searchField = /** @type {HTMLInputElement} */ (byId("search"));
  const invertField = /** @type {HTMLInputElement} */ (byId("invert"));
  const scroller = byId("scroller");
  const tooltip = byId("tooltip");

  const count = data.parent.length;
  const totals = Float64Array.from(data.self);
  const changes = data.change ? Float64Array.from(data.change) : new Float64Array(count);
  const firstChild = new Int32Array(count);
  const nextSibling = new Int32Array(count);
  for (let node = count - 1; node > 0; node--) {
    const parent = data.parent[node];
    totals[parent] += totals[node];
    changes[parent] += changes[node];
    nextSibling[node] = firstChild[parent];
    firstChild[parent] = node;
  }

  // Leading frames, such as the process, stay in front when the graph is inverted.
  const lastLeading = new Int32Array(count);
  /** @type {Map<number, number[]>} */
  const stacksByLeading = new Map();
  for (let node = 1; node < count; node++) {
    const parent = data.parent[node];
    const [name, , , kind] = data.frames[data.frame[node]];
    const leads = lastLeading[parent] === parent && kind === data.labelKind && name !== "[incomplete]";
    lastLeading[node] = leads ? node : lastLeading[parent];
    if (leads || data.self[node] === 0) continue;
    const stacks = stacksByLeading.get(lastLeading[node]) ?? [];
    stacksByLeading.set(lastLeading[node], stacks);
    stacks.push(node, node);
  }

  /** @param {Box | null} parent @param {number} node @returns {Box} */
  const boxOf = (parent, node) => ({ parent, node, total: totals[node], change: changes[node] });

  let focus = boxOf(null, 0);
  let focusDepth = 0;
  /** @type {Placed[][]} */
  let rows = [];
  /** @type {boolean[]} */
  let frameMatches = [];

  /** @param {Box} box @returns {Box[]} */
  function callersOf(box) {
    const stacks = box.stacks ?? stacksByLeading.get(box.node) ?? [];
    /** @type {Map<number, Box>} */
    const byFrame = new Map();
    for (let i = 0; i < stacks.length; i += 2) {
      const last = stacks[i];
      const node = stacks[i + 1];
      if (node === lastLeading[last]) continue;
      const caller = byFrame.get(data.frame[node]) ?? { parent: box, node, total: 0, change: 0, stacks: [] };
      byFrame.set(data.frame[node], caller);
      caller.total += data.self[last];
      caller.change += data.change?.[last] ?? 0;
      caller.stacks?.push(last, data.parent[node]);
    }
    return [...byFrame.values()];
  }

  /** Heaviest first. @param {Box} box */
  function childrenOf(box) {
    if (box.children) return box.children;
    const children = invertField.checked ? callersOf(box) : [];
    for (let node = box.stacks ? 0 : firstChild[box.node]; node; node = nextSibling[node]) {
      if (!invertField.checked || lastLeading[node] === node) children.push(boxOf(box, node));
    }
    box.inChildren = children.reduce((sum, child) => sum + child.total, 0);
    box.children = children.sort((a, b) => b.total - a.total);
    return children;
  }

  /** @param {Box} box */
  const nameOf = (box) => (box.node ? data.frames[data.frame[box.node]][0] : "all");

  /** @param {Box} box */
  const hasChanged = (box) => box.change * (data.verdict?.[box.node] ?? 0) > 0;

  /** @param {Box} box */
  function colourOf(box) {
    if (box.node && frameMatches[data.frame[box.node]]) return "#ee55dd";
    if (!data.change) return box.node ? data.frames[data.frame[box.node]][2] : "#d4d4d4";
    if (!hasChanged(box)) return UNCHANGED;
    const strength = Math.min(0.35 + (1.3 * Math.abs(box.change)) / box.total, 1);
    return `${box.change > 0 ? SLOWER : FASTER} / ${strength})`;
  }

  /** @param {number} weight */
  function amount(weight) {
    const seconds = weight * data.secondsPerWeight;
    const time = seconds >= 1 ? `${seconds.toFixed(2)} s` : `${(seconds * 1000).toPrecision(3)} ms`;
    const counted = `${weight.toLocaleString("en", { maximumFractionDigits: 2 })} ${data.unit}`;
    if (!data.secondsPerWeight) return counted;
    return data.unit === "samples" ? `${counted}, ${time}` : time;
  }

  /** @param {number} weight */
  const share = (weight) => `${((100 * weight) / (totals[0] || 1)).toFixed(2)}%`;

  /** @param {Box} box */
  function figuresOf(box) {
    if (!data.change) return `${share(box.total)}, ${amount(box.total)}`;
    const [before, after] = [-1, 1].map((sign) => amount(Math.max(box.total + (sign * box.change) / 2, 0)));
    return `before ${before}, after ${after}${hasChanged(box) ? "" : ", within noise"}`;
  }

  function layOut() {
    const width = scroller.clientWidth;
    const scale = width / focus.total;
    const least = Math.max(LEAST_PIXELS / scale, data.leastShare * totals[0]);
    rows = [];
    for (let box = /** @type {Box | null} */ (focus); box; box = box.parent) rows.push([{ box, x: 0, width }]);
    rows.reverse();
    focusDepth = rows.length - 1;
    for (let above = rows[focusDepth]; above.length; ) {
      /** @type {Placed[]} */
      const row = [];
      for (const { box, x } of above) {
        let left = x;
        for (const child of childrenOf(box)) {
          if (child.total < least || child.total === 0) break;
          row.push({ box: child, x: left, width: child.total * scale });
          left += child.total * scale;
        }
      }
      rows.push(row);
      above = row;
    }
    byId("extent").style.height = `${Math.max(rows.length * ROW, scroller.clientHeight)}px`;
    byId("status").textContent = totals[0] ? `${nameOf(focus)}: ${figuresOf(focus)}` : "No samples";
    paint();
  }

  function paint() {
    const { clientWidth, clientHeight, scrollTop } = scroller;
    canvas.width = clientWidth * devicePixelRatio;
    canvas.height = clientHeight * devicePixelRatio;
    canvas.style.width = `${clientWidth}px`;
    canvas.style.height = `${clientHeight}px`;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = "12px monospace";
    const end = Math.min(rows.length, (scrollTop + clientHeight) / ROW);
    for (let depth = Math.floor(scrollTop / ROW); depth < end; depth++) {
      const y = depth * ROW - scrollTop;
      context.globalAlpha = depth < focusDepth ? 0.55 : 1;
      // Callees that are too narrow to draw must not pass for self time.
      context.fillStyle = NARROW;
      for (const { box, x, width } of depth > focusDepth ? rows[depth - 1] : []) {
        context.fillRect(x, y, Math.max((width * (box.inChildren ?? 0)) / box.total - 1, 0), ROW - 1);
      }
      for (const { box, x, width } of rows[depth]) {
        context.fillStyle = colourOf(box);
        context.fillRect(x, y, width > 3 ? width - 1 : width, ROW - 1);
        const columns = Math.floor((width - 6) / COLUMN_WIDTH);
        if (columns < 3) continue;
        const name = nameOf(box);
        context.fillStyle = "#000";
        context.fillText(name.length <= columns ? name : `${name.slice(0, columns - 1)}…`, x + 3, y + 13, width - 6);
      }
    }
  }

  /** @param {Box} box */
  function zoom(box) {
    focus = box;
    tooltip.hidden = true;
    layOut();
  }

  const reset = () => zoom(boxOf(null, 0));

  function search() {
    const text = searchField.value;
    const lower = text.toLowerCase();
    let pattern = /$^/;
    try {
      pattern = new RegExp(text, text === lower ? "i" : "");
    } catch {
      // Not a regular expression: plain text still matches.
    }
    frameMatches = text ? data.frames.map(([name]) => name.includes(text) || pattern.test(name)) : [];
    const isUnderMatch = new Uint8Array(count);
    let matched = 0;
    for (let node = 1; node < count; node++) {
      isUnderMatch[node] = isUnderMatch[data.parent[node]] || Number(frameMatches[data.frame[node]] === true);
      matched += isUnderMatch[node] * data.self[node];
    }
    byId("matched").textContent = text ? `Matched: ${share(matched)}` : "";
    paint();
  }

  /** @param {MouseEvent} event */
  function boxAt(event) {
    const row = rows[Math.floor((event.offsetY + scroller.scrollTop) / ROW)];
    return row?.find(({ x, width }) => event.offsetX >= x && event.offsetX < x + width)?.box;
  }

  /** @param {MouseEvent} event */
  function showTooltip(event) {
    const box = boxAt(event);
    tooltip.hidden = !box;
    if (!box) return;
    const place = box.node ? data.frames[data.frame[box.node]][1] : "";
    const self = data.change || invertField.checked ? "" : `self ${share(data.self[box.node])}`;
    tooltip.textContent = [nameOf(box), place, figuresOf(box), self].filter(Boolean).join("\n");
    tooltip.style.left = "0";
    const fitsBelow = event.clientY + 20 + tooltip.offsetHeight < innerHeight;
    tooltip.style.top = `${event.clientY + (fitsBelow ? 20 : -10 - tooltip.offsetHeight)}px`;
    tooltip.style.left = `${Math.max(Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 20), 0)}px`;
  }

  function showLegend() {
    const used = new Set(data.frames.map((frame) => frame[3]));
    const differential = [["more", `${SLOWER})`], ["less", `${FASTER})`], ["within noise", UNCHANGED]];
    for (const [meaning, colour] of data.change ? differential : data.kinds.filter((_, kind) => used.has(kind))) {
      const key = byId("legend").appendChild(document.createElement("span"));
      key.textContent = meaning;
      key.style.borderColor = colour;
    }
  }

  canvas.addEventListener("click", (event) => zoom(boxAt(event) ?? focus));
  canvas.addEventListener("mousemove", showTooltip);
  canvas.addEventListener("mouseleave", () => (tooltip.hidden = true));
  scroller.addEventListener("scroll", paint);
  searchField.addEventListener("input", search);
  invertField.addEventListener("change", reset);
  byId("reset").addEventListener("click", reset);
  addEventListener("resize", layOut);
  addEventListener("keydown", (event) => {
    if (event.key === "/" && event.target !== searchField) {
      event.preventDefault();
      searchField.select();
      searchField.focus();
    } else if (event.key === "Escape" && event.target !== searchField) {
      reset();
    }
  });

  document.title = byId("title").textContent = data.title;
  invertField.checked = data.inverted;
  showLegend();
  layOut();
})();
