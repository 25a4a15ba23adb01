// Runs workers one after another. Their scripts differ only in the names, so V8 lays each out like the last.
'use strict';
const { Worker } = require('worker_threads');

const script = (name) => `
  function ${name}Inner(count) { let sum = 0; for (let i = 0; i < count; i++) sum = (sum + i * 7) % 1009; return sum; }
  function ${name}Outer() { for (let i = 0; i < 600; i++) ${name}Inner(20000); }
  ${name}Outer();`;

function start(turn) {
  new Worker(script(['red', 'tan', 'sky'][turn % 3]), { eval: true }).on('exit', () => start(turn + 1));
}

start(0);
