// Optimises, runs and drops one set of functions after another. They differ only in their names, so V8 puts each
// set's code where that of an earlier one was. Needs --allow-natives-syntax --expose-gc --no-turbo-inlining.
'use strict';

const script = (name, turn) => `// ${turn}
  function ${name}Inner(count) { let sum = 0; for (let i = 0; i < count; i++) sum = (sum + i * 7) % 1009; return sum; }
  function ${name}Outer(count) { return ${name}Inner(count) + 1; }
  for (const each of [${name}Inner, ${name}Outer]) {
    %PrepareFunctionForOptimization(each);
    each(10);
    each(10);
    %OptimizeFunctionOnNextCall(each);
    each(10);
  }
  ${name}Outer(5e6);`;

for (let turn = 1e6; ; turn++) {
  new Function(script(['red', 'tan', 'sky'][turn % 3], turn))();
  globalThis.gc();
}
