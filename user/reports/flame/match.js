// What a search means, in both flame graphs.
/* exported matcherFor */
"use strict";

/**
 * Case never matters. The text is a regular expression only if it cannot be meant as a name: no name contains
 * it, and it does not start like `[sleeping]`, which as an expression would match nearly everything.
 * @param {string} text
 * @param {string[]} names
 * @returns {(name: string) => boolean}
 */
function matcherFor(text, names) {
  const lower = text.toLowerCase();
  /** @param {string} name */
  const contains = (name) => text !== "" && name.toLowerCase().includes(lower);
  if (text === "" || text.startsWith("[") || names.some(contains)) return contains;
  try {
    const pattern = new RegExp(text, "i");
    return (name) => pattern.test(name);
  } catch {
    return contains;
  }
}
