// Zoom, search and the line of details for the SVG flame graph. All it knows, it reads from the picture.
"use strict";

(() => {
  const MARGIN = 10;
  const WIDTH = 1180;
  const COLUMN_WIDTH = 6.7;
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

  /** @param {Frame} frame @param {number} x @param {number} width */
  function place(frame, x, width) {
    const columns = Math.floor((width - 5) / COLUMN_WIDTH);
    frame.rect.setAttribute("x", String(x));
    frame.rect.setAttribute("width", String(width));
    frame.group.children[2]?.remove();
    if (columns < 4) return;
    const label = document.createElementNS(frame.rect.namespaceURI, "text");
    label.setAttribute("x", String(x + 3));
    label.setAttribute("y", String(frame.y + 12));
    label.textContent = frame.name.length <= columns ? frame.name : frame.name.slice(0, columns - 2) + "..";
    frame.group.append(label);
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

  /** Frames come callers first, left to right, so one inside the last match is not counted again.
   * @param {string} text */
  function search(text) {
    let pattern = /$^/;
    try {
      pattern = new RegExp(text);
    } catch {
      // Not a regular expression: plain text still matches.
    }
    let covered = 0;
    let end = 0;
    for (const frame of frames.values()) {
      const isMatch = text !== "" && frame !== root && (frame.name.includes(text) || pattern.test(frame.name));
      frame.group.classList.toggle("match", isMatch);
      if (!isMatch || frame.x < end - SLACK) continue;
      covered += frame.width;
      end = frame.x + frame.width;
    }
    byId("matched").textContent = text ? `Matched: ${((100 * covered) / WIDTH).toFixed(1)}%` : "";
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
  byId("frames").addEventListener("mouseover", (event) => (byId("details").textContent = frameAt(event).tip));
  addEventListener("keydown", (event) => {
    if (event.key === "/") {
      event.preventDefault();
      ask();
    } else if (event.key === "Escape") {
      zoom(root);
      search("");
    }
  });
})();
