// Draws the flame graph, only the rows in sight, and lets the mouse and the keyboard move about in it.
/// <reference path="page_text.js" />
/// <reference path="page_colours.js" />
/* global data, weights, marks, frameOf, WAKER, byId, append, amount, share, signed, changeText, childrenOf, holdsMatch,
   MATCH_COLOUR, themeColour, fillFor, hasChanged, boxColour, clearedContext */
/* exported FlameGraph */
"use strict";

/** @typedef {{box: Box, x: number, width: number}} Placed */

const ROW = 20;
const LEAST_PIXELS = 0.4;
const LEAST_LABEL_PIXELS = 28;

/** @param {Box} box */
function figuresOf(box) {
  if (!data.change) return `${share(box.total)}, ${amount(box.total)}`;
  return changeText(box.total, box.change) + (hasChanged(box) ? "" : ", within noise");
}

/** The lines of a tooltip below the name. @param {Box} box */
function detailsOf(box) {
  const { place, inlined } = frameOf(box.node);
  const lines = [place + (inlined && !box.inverted ? ", inlined" : ""), figuresOf(box)];
  if (data.role[box.node] === WAKER) lines.push("in the stack that ended the wait");
  else if (data.change) lines.push(box.inverted ? "" : `self ${signed(box.ownChange, amount)}`);
  else {
    if (!box.inverted) lines.push(`self ${share(weights.self[box.node])}`);
    if (box.waiting) lines.push(`waiting ${share(box.waiting)}, running ${share(Math.max(box.total - box.waiting, 0))}`);
  }
  return lines.filter(Boolean);
}

/** @param {CanvasRenderingContext2D} context @param {string} name @param {number} room in pixels */
function fitted(context, name, room) {
  let text = name.slice(0, room / 3);
  for (let length = text.length; length > 0; ) {
    const { width } = context.measureText(text);
    if (width <= room) return text;
    length = Math.min(length - 1, Math.floor((length * room) / width));
    text = `${name.slice(0, length)}…`;
  }
  return "";
}

class FlameGraph {
  canvas = byId("graph");
  scroller = byId("scroller");
  tooltip = byId("tooltip");
  /** @type {Placed[][]} */
  rows = [];
  focusDepth = 0;
  isSearching = false;
  /** @type {Box | undefined} the box that the keyboard is on, and that the status line names */
  selected;

  /** @param {(box: Box) => void} zoom */
  constructor(zoom) {
    this.canvas.addEventListener("click", (event) => {
      const box = this.boxAt(event);
      if (box) zoom(box);
    });
    this.canvas.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && this.selected) zoom(this.selected);
      else if (event.key.startsWith("Arrow") && !event.altKey && !event.metaKey) this.move(event.key);
      else return;
      event.preventDefault();
    });
    this.canvas.addEventListener("mousemove", (event) => this.showTooltip(event));
    this.canvas.addEventListener("mouseleave", () => (this.tooltip.hidden = true));
    this.canvas.addEventListener("focus", () => this.paint());
    this.scroller.addEventListener("scroll", () => this.paint());
  }

  /** @param {Box} focus the box that fills the width @param {Box} selected */
  show(focus, selected) {
    const width = this.scroller.clientWidth;
    const scale = width / focus.total;
    const least = Math.max(LEAST_PIXELS / scale, data.leastShare * weights.total[0]);
    const rows = /** @type {Placed[][]} */ ([]);
    for (let box = /** @type {Box | null} */ (focus); box; box = box.parent) rows.push([{ box, x: 0, width }]);
    this.rows = rows.reverse();
    this.focusDepth = rows.length - 1;
    for (let above = rows[this.focusDepth]; above.length; rows.push(above)) {
      /** @type {Placed[]} */
      const row = [];
      for (const { box, x } of above) {
        let left = x;
        for (const child of childrenOf(box)) {
          if (child.total < least) break;
          row.push({ box: child, x: left, width: child.total * scale });
          left += child.total * scale;
        }
      }
      above = row;
    }
    byId("extent").style.height = `${Math.max(rows.length * ROW, this.scroller.clientHeight)}px`;
    this.tooltip.hidden = true;
    this.select(selected);
  }

  /** @param {Box} box */
  select(box) {
    let top = 0;
    for (let above = box.parent; above; above = above.parent) top += ROW;
    const { scrollTop, clientHeight } = this.scroller;
    if (top < scrollTop) this.scroller.scrollTop = top - ROW;
    else if (top + ROW > scrollTop + clientHeight) this.scroller.scrollTop = top - clientHeight / 2;
    this.selected = box;
    byId("name").textContent = box.total ? frameOf(box.node).name : "";
    byId("figures").textContent = box.total ? figuresOf(box) : "No samples";
    this.paint();
  }

  /** @param {string} key */
  move(key) {
    const depth = this.rows.findIndex((row) => row.some(({ box }) => box === this.selected));
    const row = this.rows[depth] ?? [];
    const at = row.findIndex(({ box }) => box === this.selected);
    /** @type {Record<string, Box | null | undefined>} */
    const neighbours = {
      ArrowUp: this.selected?.parent,
      ArrowDown: this.rows[depth + 1]?.find(({ box }) => box.parent === this.selected)?.box,
      ArrowLeft: row[at - 1]?.box,
      ArrowRight: row[at + 1]?.box,
    };
    const next = neighbours[key];
    if (next) this.select(next);
  }

  paint() {
    const { clientWidth, clientHeight, scrollTop } = this.scroller;
    const context = clearedContext(this.canvas, clientWidth, clientHeight);
    const [narrow, ink] = ["narrow", "ink"].map(themeColour);
    const end = Math.min(this.rows.length, (scrollTop + clientHeight) / ROW);
    for (let depth = Math.floor(scrollTop / ROW); depth < end; depth++) {
      const y = depth * ROW - scrollTop;
      const callers = depth > this.focusDepth ? this.rows[depth - 1] : [];
      // Callees that are too narrow to draw must not pass for self time.
      context.globalAlpha = 1;
      context.fillStyle = narrow;
      for (const { box, x, width } of callers) {
        context.fillRect(x, y, Math.max((width * (box.inChildren ?? 0)) / box.total - 1, 0), ROW - 1);
      }
      for (const placed of this.rows[depth]) this.paintBox(context, placed, y, depth < this.focusDepth, ink);
      if (this.isSearching) for (const caller of callers) this.markNarrowMatches(context, caller, y);
    }
  }

  /** @param {CanvasRenderingContext2D} context @param {Placed} placed @param {number} y
   * @param {boolean} isAboveFocus @param {string} ink */
  paintBox(context, { box, x, width }, y, isAboveFocus, ink) {
    const isMatch = marks.own[box.node] === 1;
    const isFaded = isAboveFocus || (this.isSearching && !isMatch);
    context.globalAlpha = isFaded ? 0.45 : 1;
    context.fillStyle = fillFor(isMatch ? MATCH_COLOUR : boxColour(box));
    context.beginPath();
    context.roundRect(x, y, width > 3 ? width - 1 : width, ROW - 1, width > 8 ? 2 : 0);
    context.fill();
    context.globalAlpha = isFaded ? 0.75 : 1;
    context.fillStyle = context.strokeStyle = ink;
    if (width >= LEAST_LABEL_PIXELS) context.fillText(fitted(context, frameOf(box.node).name, width - 8), x + 4, y + 14);
    if (box !== this.selected || (!box.parent && !this.canvas.matches(":focus-visible"))) return;
    context.lineWidth = 1.5;
    context.strokeRect(x + 0.75, y + 0.75, Math.max(width - 2.5, 1), ROW - 2.5);
  }

  /** A match that is too narrow to see gets a mark of two pixels, and so does a branch that holds one but is not drawn.
   * @param {CanvasRenderingContext2D} context @param {Placed} caller @param {number} y */
  markNarrowMatches(context, { box, x, width }, y) {
    const scale = width / box.total;
    const isInsideMatch = !box.inverted && marks.onStack[box.node] === 1;
    context.globalAlpha = 1;
    context.fillStyle = fillFor(MATCH_COLOUR);
    let markedUpTo = -1;
    for (const child of childrenOf(box)) {
      const isHidden = child.total * scale < LEAST_PIXELS && !isInsideMatch;
      if (child.total * scale < 2 && x >= markedUpTo && (marks.own[child.node] || (isHidden && holdsMatch(child)))) {
        context.fillRect(Math.min(x, this.scroller.clientWidth - 2), y, 2, ROW - 1);
        markedUpTo = x + 1;
      }
      x += child.total * scale;
    }
  }

  /** @param {MouseEvent} event */
  boxAt({ offsetX, offsetY }) {
    const row = this.rows[Math.floor((offsetY + this.scroller.scrollTop) / ROW)];
    return row?.find(({ x, width }) => offsetX >= x && offsetX < x + width)?.box;
  }

  /** @param {MouseEvent} event */
  showTooltip(event) {
    const { tooltip } = this;
    const box = this.boxAt(event);
    tooltip.hidden = !box;
    this.canvas.style.cursor = box ? "pointer" : "";
    if (!box) return;
    tooltip.replaceChildren();
    append(tooltip, "b", frameOf(box.node).name);
    tooltip.append(`\n${detailsOf(box).join("\n")}`);
    tooltip.style.left = "0";
    const fitsBelow = event.clientY + 20 + tooltip.offsetHeight < innerHeight;
    tooltip.style.top = `${event.clientY + (fitsBelow ? 20 : -10 - tooltip.offsetHeight)}px`;
    tooltip.style.left = `${Math.max(Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 20), 0)}px`;
  }
}
