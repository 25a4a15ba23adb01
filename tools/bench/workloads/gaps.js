// gaps.c in JavaScript, with one stack of 32 functions.
"use strict";

const DEPTH = 32;
const SHORTEST_GAP_MS = 0.001;
const WARMING_CALLS = 50000;

/** @type {{stdin: {on(event: string, listener: (data: unknown) => void): void}}} */
const { stdin } = Reflect.get(globalThis, "process");
const clock = performance;

/**
 * @param {number} lengthMs
 * @returns {number[]}
 */
function watch(lengthMs) {
	const gaps = [];
	const start = clock.now();
	for (let before = start; before < start + lengthMs; ) {
		const now = clock.now();
		if (now - before > SHORTEST_GAP_MS) gaps.push(1e6 * (before - start), 1e6 * (now - before));
		before = now;
	}
	return gaps;
}

let outermost = watch;
for (let number = 1; number < DEPTH; number++)
	outermost = new Function("callee", `return function level_${number}(lengthMs) { return callee(lengthMs); }`)(outermost);
for (let call = 0; call < WARMING_CALLS; call++) outermost(0.01);
stdin.on("data", (seconds) => console.log(outermost(1000 * Number(String(seconds))).join(" ")));
