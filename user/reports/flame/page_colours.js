// The colours of the canvases, in the light and the dark theme. page.css has the others.
/// <reference path="page_boxes.js" />
/* global data, frameOf, allFrames, WAKER */
/* exported darkTheme, MATCH_COLOUR, themeColour, fillFor, hasChanged, boxColour, legendKeys, clearedContext */
"use strict";

const MATCH_COLOUR = 0xff4fe0;
const SLOWER_COLOUR = 0xf0605a;
const FASTER_COLOUR = 0x5a96f0;
const UNCHANGED_COLOUR = 0xe4e4e4;

const darkTheme = matchMedia("(prefers-color-scheme: dark)");

/** @param {string} name of a variable in page.css */
const themeColour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** @param {number} from @param {number} to @param {number} part */
function blend(from, to, part) {
  /** @param {number} shift */
  const channel = (shift) => Math.round((1 - part) * ((from >> shift) & 255) + part * ((to >> shift) & 255)) << shift;
  return channel(0) | channel(8) | channel(16);
}

/** In the dark, a colour keeps its hue, and the paler it was, the darker it gets. @param {number} colour */
function fillFor(colour) {
  const channels = [colour >> 16, (colour >> 8) & 255, colour & 255];
  const least = Math.min(...channels);
  const chroma = Math.max(...channels) - least;
  const gain = 4.8 / (chroma || 1) ** 0.4;
  return `rgb(${darkTheme.matches ? channels.map((value) => 54 + gain * (value - least)) : channels})`;
}

/** @param {{node: number, change: number}} cost */
const hasChanged = ({ node, change }) => change * (data.verdict?.[node] ?? 0) > 0;

/** A caller that only passes a change on is pale. An own change of half the cost gets the full colour.
 * @param {Box} box */
function changeColour(box) {
  if (!hasChanged(box)) return UNCHANGED_COLOUR;
  const own = Math.min(Math.max(box.ownChange / box.change, 0), 1);
  const size = Math.min(0.4 + (1.2 * Math.abs(box.change)) / box.total, 1);
  return blend(0xffffff, box.change > 0 ? SLOWER_COLOUR : FASTER_COLOUR, 0.1 + size * (0.25 + 0.65 * own));
}

/** Code fades to grey by the share of its time that it waited. @param {Box} box */
function boxColour(box) {
  if (data.change) return changeColour(box);
  if (data.role[box.node] === WAKER) return data.wakerColour;
  return blend(frameOf(box.node).colour, data.waitColour, (0.9 * box.waiting) / (box.total || 1));
}

/** @returns {[string, number][]} meaning and colour */
function legendKeys() {
  const passedOn = blend(0xffffff, SLOWER_COLOUR, 0.2);
  if (data.change) {
    return [["more", SLOWER_COLOUR], ["more in callees", passedOn], ["less", FASTER_COLOUR], ["within noise", UNCHANGED_COLOUR]];
  }
  const used = new Set(allFrames.map((frame) => frame.kind));
  const keys = data.kinds.filter((_, kind) => used.has(kind) && kind !== data.labelKind);
  if (data.role.some(Boolean)) keys.push(["waiting", data.waitColour]);
  if (data.role.includes(WAKER)) keys.push(["waker", data.wakerColour]);
  return keys;
}

/** Sizes a canvas, for drawing in CSS pixels. @param {HTMLElement} element @param {number} width @param {number} height */
function clearedContext(element, width, height) {
  const canvas = /** @type {HTMLCanvasElement} */ (element);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `11.5px ${getComputedStyle(document.body).fontFamily}`;
  return context;
}
