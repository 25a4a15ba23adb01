// Ties the page together. All that the user has chosen is in the address, so it can be sent, and Back undoes a step.
/// <reference path="match.js" />
/// <reference path="page_graph.js" />
/// <reference path="page_timeline.js" />
/// <reference path="page_tables.js" />
/* global matcherFor, data, allFrames, marks, symbolOf, selectBins, markMatches, byId, append, share, rootBox, pathOf, boxAtPath,
   matchingBoxes, darkTheme, fillFor, legendKeys, FlameGraph, TimelineChart, showFunctions, showLines */
"use strict";

(() => {
  /**
   * @typedef {object} Choices as they stand in the address
   * @property {string} tab
   * @property {string} search
   * @property {string} invert "1" or "0"
   * @property {string} zoom a box's path
   * @property {string} range two bins
   * @property {string} sort
   * @property {string} function a symbol
   */

  /** @type {Choices} */
  const DEFAULTS = { tab: "flame", search: "", invert: data.inverted ? "1" : "0", zoom: "", range: "", sort: "self", function: "" };
  const TABS = ["flame", "functions", "lines"];
  const MOST_ZOOM_OUT = 15; // a match that is stepped to fills at least this fraction of the width

  const searchField = /** @type {HTMLInputElement} */ (byId("search"));
  const invertField = /** @type {HTMLInputElement} */ (byId("invert"));
  const names = allFrames.map((frame) => frame.name);
  const graph = new FlameGraph((box) => go({ zoom: pathOf(box).join(".") }));
  const chart = data.timeline && new TimelineChart(data.timeline, (range) => go({ range: range.join(".") }));

  let shown = DEFAULTS;
  let root = rootBox(data.inverted);
  /** @type {ReturnType<typeof matchingBoxes> | undefined} found at the first step */
  let matches;
  let matchAt = -1;

  /** @param {string} text */
  const numbersIn = (text) => (/^\d+(\.\d+)*$/.test(text) ? text.split(".").map(Number) : []);

  /** @param {string} text */
  function rangeIn(text) {
    const [from, to] = numbersIn(text);
    return from < to && to <= (data.timeline?.bins ?? 0) ? [from, to] : [];
  }

  /** @returns {Choices} */
  const inAddress = () => ({ ...DEFAULTS, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) });

  /** @param {Partial<Choices>} changes @param {{replace?: boolean, select?: Box}} how */
  function go(changes, { replace = false, select } = {}) {
    const choices = { ...shown, ...changes };
    const chosen = Object.entries(choices).filter(([key, value]) => value !== DEFAULTS[/** @type {keyof Choices} */ (key)]);
    const hash = String(new URLSearchParams(chosen));
    try {
      if (hash !== location.hash.slice(1)) history[replace ? "replaceState" : "pushState"](null, "", `#${hash}`);
    } catch {
      // A sandboxed frame, as in a CI system's preview, may have no history. The page works without.
    }
    show(choices, select);
  }

  /** Works out again only what the choices change. @param {Choices} choices */
  function recompute({ range, invert, search }) {
    if (range !== shown.range) selectBins(rangeIn(range));
    if (range !== shown.range || invert !== shown.invert) root = rootBox(invert === "1");
    if (range !== shown.range || search !== shown.search) markMatches(matcherFor(search, names));
    if (search !== shown.search) chart?.findMatches(search !== "");
    if (range !== shown.range || invert !== shown.invert || search !== shown.search) [matches, matchAt] = [undefined, -1];
  }

  /** @param {Choices} choices @param {Box} [select] */
  function show(choices, select) {
    recompute(choices);
    shown = choices;
    const { search } = choices;
    const tab = TABS.includes(choices.tab) ? choices.tab : DEFAULTS.tab;
    document.body.dataset.tab = tab;
    for (const name of TABS) byId(`tab-${name}`).setAttribute("aria-pressed", String(name === tab));
    if (searchField.value !== search) searchField.value = search;
    invertField.checked = choices.invert === "1";
    byId("found").hidden = !search;
    byId("matched").textContent = search ? `Matched: ${share(marks.weight[0])}` : "";
    byId("position").textContent = select && matches?.boxes[matchAt] === select ? `${matchAt + 1} of ${matches.boxes.length}${matches.isAll ? "" : "+"}` : "";
    byId("reset").toggleAttribute("disabled", !choices.zoom);
    chart?.show(rangeIn(choices.range));

    /** @param {number} symbol */
    const choose = (symbol) => go({ tab: "functions", function: String(symbol) });
    if (tab === "flame") {
      const focus = boxAtPath(root, numbersIn(choices.zoom));
      graph.isSearching = search !== "";
      graph.show(focus, select ?? focus);
    } else if (tab === "functions") {
      const wanted = { search, byTotal: choices.sort === "total", chosen: numbersIn(choices.function)[0] };
      showFunctions(wanted, choose, (byTotal) => go({ sort: byTotal ? "total" : "self" }));
    } else {
      showLines(search, choose);
    }
  }

  /** Selects the next match, and zooms as little as makes it readable. @param {number} direction */
  function step(direction) {
    const { boxes } = (matches ??= matchingBoxes(root));
    if (!boxes.length) return;
    const isFirst = matchAt < 0;
    matchAt = (isFirst && direction < 0 ? boxes.length - 1 : matchAt + direction + boxes.length) % boxes.length;
    let focus = boxes[matchAt];
    while (focus.parent && focus.parent.total <= MOST_ZOOM_OUT * boxes[matchAt].total) focus = focus.parent;
    go({ tab: "flame", zoom: pathOf(focus).join(".") }, { replace: !isFirst, select: boxes[matchAt] });
  }

  function copyName() {
    getSelection()?.selectAllChildren(byId("name"));
    document.execCommand("copy"); // unlike navigator.clipboard, it works on a page that is served over plain HTTP
  }

  function showLegend() {
    byId("legend").replaceChildren();
    for (const [meaning, colour] of legendKeys()) append(byId("legend"), "span", meaning).style.setProperty("--key", fillFor(colour));
  }

  /** @param {KeyboardEvent} event */
  function onKey(event) {
    if (event.target === searchField) {
      if (event.key === "Enter" && shown.tab === "flame") step(event.shiftKey ? -1 : 1);
    } else if (event.key === "/") {
      event.preventDefault();
      searchField.focus();
      searchField.select();
    } else if (event.key === "Escape") {
      go(shown.zoom && event.target !== chart?.canvas ? { zoom: "" } : { range: "" });
    } else if (event.key === "c" && event.target === graph.canvas) {
      copyName();
    }
  }

  /** @type {Record<string, () => void>} */
  const buttons = {
    reset: () => go({ zoom: "" }),
    whole: () => go({ range: "" }),
    previous: () => step(-1),
    next: () => step(1),
    copy: copyName,
    inspect: () => go({ tab: "functions", function: String(symbolOf[graph.selected?.node ?? 0]) }),
  };
  for (const [id, action] of Object.entries(buttons)) byId(id).addEventListener("click", action);
  for (const tab of TABS) byId(`tab-${tab}`).addEventListener("click", () => go({ tab }));
  searchField.addEventListener("input", () => go({ search: searchField.value }, { replace: shown.search !== "" }));
  invertField.addEventListener("change", () => go({ invert: invertField.checked ? "1" : "0", zoom: "" }));
  addEventListener("keydown", onKey);
  addEventListener("popstate", () => show(inAddress()));
  addEventListener("resize", () => show(shown, graph.selected));
  darkTheme.addEventListener("change", () => {
    showLegend();
    show(shown, graph.selected);
  });

  document.title = byId("title").textContent = data.title;
  for (const fact of data.facts?.filter(Boolean) ?? []) append(byId("facts"), "span", fact);
  for (const verdict of data.verdicts ?? []) append(byId("verdicts"), "li", `${verdict}.`);
  byId("time").hidden = !chart;
  byId("tab-lines").hidden = (data.lines?.length ?? 0) < 2;
  showLegend();
  show(inAddress());
})();
