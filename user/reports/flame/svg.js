// Zoom, search and the line of details for the SVG flame graph. All it knows, it reads from the picture.
/// <reference path="match.js" />
/* global matcherFor */
"use strict";

(() => {
  const MARGIN = 10;
  const WIDTH = 1180;
  const COLUMN_WIDTH = 6.7;
  const BAR_HEIGHT = 40;
  const SLACK = 0.0002; // coordinates are rounded

  /** @typedef {{group: Element, rect: Element, tip: string, name: string, x: number, y: number, width: number}} Frame */

  /** @param {string} id */
  const byId = (id) => /** @type {Element} */ (document.getElementById(id));

  /** @type {Map<Element, Frame>} */
  const frames = new Map();
  for (const group of byId("frames").querySelectorAll("g")) {
    const rect = group.children[1];
    const tip = group.children[0].textContent ?? "";
    const [x, y, width] = ["x", "y", "width"].map((name) => Number(rect.getAttribute(name)));
    frames.set(group, { group, rect, tip, name: tip.slice(0, tip.lastIndexOf(" (")), x, y, width });
  }
  const [root] = frames.values();
  if (!root) return;

  /** @param {Element} parent @param {string} tag @param {Record<string, string | number>} attributes */
  function add(parent, tag, attributes) {
    const element = document.createElementNS(parent.namespaceURI, tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
    return parent.appendChild(element);
  }

  const picture = document.documentElement;
  const height = Number(picture.getAttribute("height"));
  const bar = add(picture, "g", {});
  add(bar, "rect", { class: "paper", width: "100%", height: BAR_HEIGHT });
  add(bar, "text", { id: "details", x: MARGIN, y: 15 });
  add(bar, "text", { id: "search", class: "button", x: MARGIN, y: 32, "font-weight": "bold" });
  add(bar, "text", { id: "matched", class: "button", x: MARGIN + 85, y: 32 });

  /** The bar stays at the bottom of the window, however tall the picture is. */
  function placeBar() {
    const y = Math.min(scrollY + (visualViewport?.height ?? innerHeight), height) - BAR_HEIGHT;
    bar.setAttribute("transform", `translate(${scrollX} ${y})`);
  }

  /** The name gives way to the figures. @param {Frame} frame */
  function showDetails({ name, tip }) {
    const figures = tip.slice(name.length);
    const room = Math.max(Math.floor(Math.min(innerWidth - 2 * MARGIN, WIDTH) / COLUMN_WIDTH) - figures.length, 8);
    byId("details").textContent = (name.length <= room ? name : name.slice(0, room - 2) + "..") + figures;
  }

  /** @param {Frame} frame @param {number} x @param {number} width */
  function place(frame, x, width) {
    const columns = Math.floor((width - 5) / COLUMN_WIDTH);
    frame.rect.setAttribute("x", String(x));
    frame.rect.setAttribute("width", String(width));
    frame.group.children[2]?.remove();
    if (columns < 4) return;
    const label = add(frame.group, "text", { x: x + 3, y: frame.y + 12 });
    label.textContent = frame.name.length <= columns ? frame.name : frame.name.slice(0, columns - 2) + "..";
  }

  /** @param {Frame} outer @param {Frame} inner */
  const holds = (outer, inner) =>
    Math.abs(outer.y - root.y) <= Math.abs(inner.y - root.y) &&
    outer.x <= inner.x + SLACK &&
    outer.x + outer.width >= inner.x + inner.width - SLACK;

  /** @param {Frame} target */
  function zoom(target) {
    const scale = WIDTH / target.width;
    for (const frame of frames.values()) {
      const isInside = holds(target, frame);
      const isAbove = !isInside && holds(frame, target);
      frame.group.classList.toggle("hidden", !isInside && !isAbove);
      frame.group.classList.toggle("above", isAbove);
      if (isInside) place(frame, MARGIN + (frame.x - target.x) * scale, frame.width * scale);
      if (isAbove) place(frame, MARGIN, WIDTH);
    }
  }

  /** @type {Frame[]} widest first */
  let matches = [];
  let current = -1;
  let result = "";

  /** Frames come callers first, left to right, so one inside the last match is not counted again.
   * @param {string} text */
  function search(text) {
    const isWanted = matcherFor(text, Array.from(frames.values(), (frame) => frame.name));
    let end = 0;
    matches[current]?.group.classList.remove("current");
    matches = [];
    current = -1;
    for (const frame of frames.values()) {
      const isMatch = frame !== root && isWanted(frame.name);
      frame.group.classList.toggle("match", isMatch);
      if (!isMatch || frame.x < end - SLACK) continue;
      matches.push(frame);
      end = frame.x + frame.width;
    }
    matches.sort((a, b) => b.width - a.width);
    const covered = matches.reduce((sum, frame) => sum + frame.width, 0);
    result = text ? `Matched: ${((100 * covered) / WIDTH).toFixed(1)}%` : "";
    byId("matched").textContent = result + (matches.length ? ", next (n)" : "");
  }

  /** Zooms as little as makes the match readable. @param {number} direction */
  function step(direction) {
    if (!matches.length) return;
    matches[current]?.group.classList.remove("current");
    current = (Math.max(current, direction > 0 ? -1 : 0) + direction + matches.length) % matches.length;
    const match = matches[current];
    zoom([...frames.values()].find((frame) => holds(frame, match) && frame.width <= 15 * match.width) ?? match);
    match.group.classList.add("current");
    match.group.scrollIntoView({ block: "center", inline: "nearest" });
    showDetails(match);
    byId("matched").textContent = `${result}, ${current + 1} of ${matches.length}`;
  }

  /** @param {Event} event */
  function frameAt(event) {
    const group = event.target instanceof Element ? event.target.closest("g") : null;
    return (group && frames.get(group)) ?? root;
  }

  const ask = () => search(prompt("Search for a name or a regular expression") ?? "");
  byId("search").textContent = "Search (/)";
  byId("search").addEventListener("click", ask);
  byId("frames").addEventListener("click", (event) => zoom(frameAt(event)));
  byId("frames").addEventListener("mouseover", (event) => showDetails(frameAt(event)));
  byId("matched").addEventListener("click", () => step(1));
  addEventListener("scroll", placeBar);
  addEventListener("resize", placeBar);
  addEventListener("keydown", (event) => {
    if (event.key === "/") {
      event.preventDefault();
      ask();
    } else if (event.key.toLowerCase() === "n" && !event.ctrlKey && !event.metaKey) {
      step(event.key === "n" ? 1 : -1);
    } else if (event.key === "Escape") {
      zoom(root);
      search("");
    }
  });

  // The top of a tall picture is a few thin towers, so it opens at its root.
  addEventListener("load", () => {
    if (root.y > innerHeight - 2 * BAR_HEIGHT) scrollTo(0, height);
    placeBar();
  });
})();
