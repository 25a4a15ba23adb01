// Programs whose calls are known: node calls.js MODE[,MODE...] [MILLISECONDS]. It makes the file `ready` once it is warm.
// Each function is on one line, unless its lines are tested.
const fs = require('fs');
const vm = require('vm');
const threads = require('worker_threads');

let sink = 0; // eslint-disable-line no-unused-vars

function burn(n) { let x = 1; for (let i = 0; i < n; i++) x = (x * 31 + i) & 0xffff; sink ^= x; }
function sixty(n) { burn(6 * n); }
function thirty(n) { burn(3 * n); }
function ten(n) { burn(n); }
function work(n) {
	sixty(n);
	thirty(n);
	ten(n);
}

// Most of its time goes to entering and leaving functions. One call has more arguments than its function.
function third(n) { return n < 2 ? n : first(n - 1) + first(n - 2); }
function second(n) { return third(n, 1, 2, 3) + 1; }
function first(n) { return second(n) + 1; }

function descend(depth) { if (depth > 1) descend(depth - 1); else burn(300000); sink++; }

class Shape {
	constructor() { burn(20000); }
	get area() { burn(20000); return 1; }
	static größe() { burn(20000); }
}
const table = {};
table.inferred = function () { burn(20000); };
function* generate() { burn(20000); yield 1; }
function compare(a, b) { burn(20000); return a - b; }
function toJSON() { burn(20000); return 1; }
function kinds() { sink += new Shape().area; Shape.größe(); table.inferred(); generate().next(); [2, 1].sort(compare); JSON.stringify({ toJSON }); }

// (func (export "spin") (param i32) (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1))))))
const SPIN = '0061736d0100000001050160017f0003020100070801047370696e00000a10010e000340200041016b22000d000b0b';
const spin = typeof WebAssembly === 'object' && new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(SPIN, 'hex'))).exports.spin;
const TEXT = 'ab'.repeat(300);
function match() { sink += /(a|b)*c/.test(TEXT); }
function compute() { spin(1000000); }
function foreign() { match(); compute(); }

// Each script is new, is deoptimised, and dies. Its number is in every name, so a wrong name shows.
let scripts = 0;
function churn() {
	const n = scripts++;
	const outer = vm.runInThisContext(`(() => {${'\n'.repeat(n % 7)}
		function inner${n}(x) { let sum = x; for (let i = 0; i < 300; i++) sum = [sum, i][1] + x; return sum; }
		return function outer${n}(x) { for (let i = 0; i < 1500; i++) inner${n}(i === 1400 ? 0.5 : x); }; })()`, { filename: `/s${n}.js` });
	outer(1);
	if (n % 4 === 0) globalThis.gc?.();
}

// Once it is hot, it writes its own stack trace and sleeps on the same line.
const NEVER = new Int32Array(new SharedArrayBuffer(4));
let rounds = 0;
Error.stackTraceLimit = 99;
function maybeStop() { if (rounds % 1000 === 0 && fs.existsSync('stop')) { fs.writeFileSync('trace', `${new Error().stack}\n`); deoptimise(); Atomics.wait(NEVER, 0, 0); } }
// With V8's own functions, its callers are optimised until it stops, and are then deoptimised under it.
const native = (name) => process.execArgv.includes('--allow-natives-syntax') ? new Function('f', `%${name}(f)`) : () => {};
native('NeverOptimizeFunction')(maybeStop);
function deoptimise() { [innermost, middle, traced, repeat].forEach(native('DeoptimizeFunction')); }
function innermost() {
	rounds++;
	maybeStop();
}
function middle(n) { sink += n; innermost(); }
function traced() { for (const n of [1, 2, 3]) middle(n); ten(1); }

function nap() { Atomics.wait(NEVER, 0, 0, 5); }

const modes = { split: () => work(2000), calls: () => first(18), deep: () => descend(1000), kinds, foreign, churn, traced, nap };

function repeat(step, milliseconds) { for (const end = Date.now() + milliseconds; Date.now() < end;) for (let i = 0; i < 5; i++) step(); }
// Several modes take turns. It is warm after 200 ms of CPU time, however busy the machine is.
function main(names, milliseconds = 600000) {
	if (names === 'worker') return new threads.Worker(__filename, { argv: ['split'] });
	const steps = names.split(',').map((name) => modes[name]), warm = process.cpuUsage().user + 200000;
	for (let turn = 0, isReady = false, end = Date.now() + Number(milliseconds); Date.now() < end; turn++) {
		repeat(steps[turn % steps.length], 40);
		if (!isReady && (isReady = process.cpuUsage().user > warm)) fs.writeFileSync('ready', '');
	}
}

main(...process.argv.slice(2));
