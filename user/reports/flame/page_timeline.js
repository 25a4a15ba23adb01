// Draws the load over time, stacked by the kind of code, and lets the user select a range of its bins.
/// <reference path="page_text.js" />
/// <reference path="page_colours.js" />
/* global data, marks, siteNode, wholeWeights, frameOf, byId, brief, MATCH_COLOUR, themeColour, fillFor, clearedContext */
/* exported TimelineChart */
"use strict";

const CHART_HEIGHT = 52;
const AXIS_HEIGHT = 16;
const LEAST_TICK_PIXELS = 70;

/** @param {number} seconds */
const secondsText = (seconds) => `${Number(seconds.toPrecision(6))} s`;

class TimelineChart {
  canvas = byId("timeline");
  /** @type {number[]} the first bin and the one past the last, or nothing */
  range = [];
  /** @type {number | undefined} the bin in which a drag began */
  anchor;
  /** @type {Float64Array | undefined} */
  matched;

  /** @param {Timeline} timeline @param {(range: number[]) => void} select */
  constructor(timeline, select) {
    this.timeline = timeline;
    this.colours = [...data.kinds.map(([, colour]) => colour), data.waitColour];
    this.layers = this.sumBy(this.colours.length, (node) => (data.role[node] ? data.kinds.length : frameOf(node).kind));
    const sums = this.layers[0].map((_, bin) => this.layers.reduce((sum, layer) => sum + layer[bin], 0));
    this.peak = Math.max(...sums);
    this.untimedShare = 1 - sums.reduce((a, b) => a + b) / wholeWeights.total[0];

    this.canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      this.anchor = this.binAt(event);
      this.range = [];
      this.canvas.setPointerCapture(event.pointerId);
    });
    this.canvas.addEventListener("pointermove", (event) => {
      const { anchor } = this;
      const bin = this.binAt(event);
      if (anchor === undefined || (bin === anchor && !this.range.length)) return;
      this.show([Math.min(anchor, bin), Math.max(anchor, bin) + 1]);
    });
    this.canvas.addEventListener("lostpointercapture", () => {
      this.anchor = undefined;
      select(this.range);
    });
    this.canvas.addEventListener("keydown", (event) => {
      if ((event.key !== "ArrowLeft" && event.key !== "ArrowRight") || event.altKey || event.metaKey) return;
      event.preventDefault();
      select(this.moved(event.key === "ArrowLeft" ? -1 : 1, event.shiftKey));
    });
  }

  /** @param {number} count @param {(node: number) => number} layerOf */
  sumBy(count, layerOf) {
    const { bins, site, first, span, weight } = this.timeline;
    const layers = Array.from({ length: count }, () => new Float64Array(bins));
    const bySite = new Uint8Array(siteNode.map(layerOf));
    for (let cell = 0; cell < site.length; cell++) {
      const layer = layers[bySite[site[cell]]];
      for (let bin = first[cell]; bin < first[cell] + span[cell]; bin++) layer[bin] += weight[cell];
    }
    return layers;
  }

  /** @param {boolean} isSearching */
  findMatches(isSearching) {
    this.matched = isSearching ? this.sumBy(2, (node) => marks.onStack[node])[1] : undefined;
  }

  /** @param {number} direction @param {boolean} onlyEnd */
  moved(direction, onlyEnd) {
    const { bins } = this.timeline;
    const step = Math.ceil(bins / 50);
    if (!this.range.length) return [0, Math.ceil(bins / 10)];
    const [from, to] = this.range;
    const shift = Math.min(Math.max(direction * step, onlyEnd ? from + 1 - to : -from), bins - to);
    return [onlyEnd ? from : from + shift, to + shift];
  }

  /** @param {PointerEvent} event */
  binAt(event) {
    const { bins, binSeconds, seconds } = this.timeline;
    const bin = Math.floor(((event.offsetX / this.canvas.clientWidth) * seconds) / binSeconds);
    return Math.min(Math.max(bin, 0), bins - 1);
  }

  caption() {
    const { binSeconds, seconds } = this.timeline;
    const [from, to] = this.range.map((bin) => Math.min(bin * binSeconds, seconds));
    const untimed = this.untimedShare >= 0.001 ? `; leaves out ${(100 * this.untimedShare).toFixed(1)}% that has no times` : "";
    if (to !== undefined) return `${secondsText(from)} to ${secondsText(Number(to.toPrecision(4)))}${untimed}`;
    const rate = (this.peak * (data.secondsPerWeight || 1)) / binSeconds;
    const unit = !data.secondsPerWeight ? `${data.unit} a second` : data.unit === "samples" ? "cores" : "threads";
    const peak = data.weighsBytes ? `${brief(rate)} a second` : `${rate.toFixed(1)} ${unit}`;
    return `Peak ${peak}${untimed}. Drag to select a range.`;
  }

  /** @param {number[]} range */
  show(range) {
    const { binSeconds, seconds, recorded } = this.timeline;
    const width = byId("time").clientWidth;
    const context = clearedContext(this.canvas, width, CHART_HEIGHT + AXIS_HEIGHT);
    /** @param {number} time */
    const xOf = (time) => Math.round((width * time) / seconds);
    this.range = range;
    context.fillStyle = themeColour("panel");
    for (const [from, to] of recorded.length ? recorded : [[0, seconds]]) context.fillRect(xOf(from), 0, xOf(to) - xOf(from), CHART_HEIGHT);

    /** @param {Float64Array} layer @param {number} colour @param {Float64Array} below which it adds to */
    const stack = (layer, colour, below) => {
      context.fillStyle = fillFor(colour);
      layer.forEach((weight, bin) => {
        const [bottom, top] = [below[bin], (below[bin] += weight)].map((sum) => Math.round(CHART_HEIGHT * (1 - (0.94 * sum) / this.peak)));
        context.fillRect(xOf(bin * binSeconds), top, xOf((bin + 1) * binSeconds) - xOf(bin * binSeconds), bottom - top);
      });
    };
    const below = new Float64Array(this.timeline.bins);
    context.globalAlpha = this.matched ? 0.45 : 1;
    this.layers.forEach((layer, i) => stack(layer, this.colours[i], below));
    context.globalAlpha = 1;
    if (this.matched) stack(this.matched, MATCH_COLOUR, below.fill(0));
    if (range.length) this.paintRange(context, xOf(range[0] * binSeconds), Math.min(xOf(range[1] * binSeconds), width), width);
    this.paintAxis(context, width);
    byId("range").textContent = this.caption();
    byId("whole").hidden = !range.length;
  }

  /** @param {CanvasRenderingContext2D} context @param {number} left @param {number} right @param {number} width */
  paintRange(context, left, right, width) {
    context.globalAlpha = 0.7;
    context.fillStyle = themeColour("paper");
    context.fillRect(0, 0, left, CHART_HEIGHT);
    context.fillRect(right, 0, width - right, CHART_HEIGHT);
    context.globalAlpha = 1;
    context.strokeStyle = themeColour("accent");
    context.lineWidth = 2;
    context.strokeRect(left + 1, 1, right - left - 2, CHART_HEIGHT - 2);
  }

  /** @param {CanvasRenderingContext2D} context @param {number} width */
  paintAxis(context, width) {
    const { seconds } = this.timeline;
    const least = (seconds * LEAST_TICK_PIXELS) / width;
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    context.fillStyle = themeColour("faint");
    for (let tick = 0, x = 0; x < width - 45; x = Math.round((width * ++tick * step) / seconds)) {
      context.fillRect(x, CHART_HEIGHT, 1, 5);
      context.fillText(secondsText(tick * step), x + 4, CHART_HEIGHT + 13);
    }
  }
}
