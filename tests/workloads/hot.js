/**
 * @param {number} n
 * @returns {number}
 */
function fib(n) {
	return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

for (let round = 0; round < 60; round++) fib(29);
