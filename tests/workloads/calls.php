<?php
// PHP whose calls are known: `php calls.php CASE`. Each case writes the file `ready`, and runs until it is killed.
declare(strict_types=1);

namespace Shop;

function burn(int $rounds): int
{
    $total = 0;
    for ($number = 0; $number < $rounds; $number++) {
        $total = ((($total + $number * $number) % 1000003) * 31 + $number) % 999983; // the hot line
    }
    return $total;
}

function sixty(): int { return burn(60000) + 1; }
function thirty(): int { return burn(30000) + 1; }
function ten(): int { return burn(10000) + 1; }

function split(): void
{
    sixty();
    thirty();
    ten();
}

const ROUNDS = 40000;

function text(): string
{
    static $text = null;
    return $text = $text ?? str_repeat('lorem ipsum ', 10000);
}

function compare(int $left, int $right): int { return burn(ROUNDS); }
function callback(): void { $pair = [1, 2]; usort($pair, 'Shop\compare'); }
function internal(): string { return md5(text()); }
function internal_callback(): array { return array_map('sha1', [text()]); }
function frameless(): string { return \strtr(text(), ['m i' => 'a', 'm l' => 'b']); }
function pattern(): int { return \preg_match('/(\w+) (\w+) (?:\d|\1x)/', substr(text(), -30000)); }

function inner(): \Generator { yield burn(ROUNDS); }
function middle(): \Generator { yield from inner(); }
function outer(): \Generator { yield from middle(); }
function generators(): void { foreach (outer() as $value); }

function in_fiber(): void { \Fiber::suspend(); burn(ROUNDS); }
function fibers(): void
{
    $fiber = new \Fiber('Shop\in_fiber');
    $fiber->start();
    $fiber->resume();
}

class Größe
{
    public function __call(string $name, array $arguments): int { return burn(ROUNDS); }
    public function __destruct() { burn(ROUNDS); }
}

function methods(): void { (new Größe())->missing(); }

// The destructor runs when the callback has given up its frame, but not yet its call of the interpreter.
class Local { public function __destruct() { burn(ROUNDS / 2); } }
function has_local(): void { $local = new Local(); }
function leaves(): void { array_map('Shop\has_local', [1]); }

// Each function is freed before the next takes its place in memory.
function even(): int { return burn(ROUNDS / 2); }
function odds(): int { return burn(ROUNDS / 2); }
function replaced(): void
{
    run_even();
    run_odds();
}
function run_even(): void { (eval('return static function () { return \Shop\even(); };'))(); }
function run_odds(): void { (eval('return static function () { return \Shop\odds(); };'))(); }

function garbage(): void
{
    static $graph = [];
    for ($i = count($graph); $i < 5000; $i++) {
        $graph[] = (object)['next' => [$i]];
    }
    $cycle = (object)['graph' => $graph];
    $cycle->self = $cycle;
    unset($cycle);
    gc_collect_cycles();
}

function compiles(): void { require 'long.php'; }

function calls(): void
{
    garbage();
    compiles();
    callback();
    internal();
    internal_callback();
    frameless();
    pattern();
    generators();
    if (PHP_VERSION_ID >= 80100) {
        fibers();
    }
    methods();
    leaves();
    replaced();
}

// Little but the moments at which frames come and go.
function count_up(): \Generator { for ($i = 0; $i < 100; $i++) { yield $i; } }
function delegate(): \Generator { yield from count_up(); }
function small(int $number): int { return $number % 7 ? $number : throw_and_catch(); }
function throw_and_catch(): int
{
    try {
        throw new \Exception();
    } catch (\Exception $error) {
        return 0;
    }
}
function ticks(): \Generator { yield 1; yield 2; }
function first_step(\Generator $generator): void { $generator->current(); }
function second_step(\Generator $generator): void { $generator->next(); }
function switches(): void { for ($i = 0; $i < 50; $i++) { \Fiber::suspend(); } }
function churn(): void
{
    $numbers = [];
    foreach (delegate() as $number) {
        $numbers[] = small($number);
    }
    array_map('Shop\small', $numbers);
    for ($i = 0; $i < 100; $i++) {
        $generator = ticks();
        first_step($generator);
        second_step($generator);
    }
    if (PHP_VERSION_ID >= 80100) {
        $fiber = new \Fiber('Shop\switches');
        for ($fiber->start(); !$fiber->isTerminated(); $fiber->resume());
    }
}

// Writes PHP's own backtrace to `expected`, one "FUNCTION LINE" for each frame, from the root.
function note_backtrace(string $leaf): void
{
    static $is_noted = false;
    if ($is_noted) {
        return;
    }
    $is_noted = true;
    $lines = [basename(__FILE__)];
    foreach (array_reverse(debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS)) as $call) {
        $lines[count($lines) - 1] .= ' ' . ($call['line'] ?? 0);
        $lines[] = isset($call['class']) ? "$call[class]::$call[function]" : $call['function'];
    }
    $lines[count($lines) - 1] = "$leaf 0\n";
    file_put_contents('expected', implode("\n", $lines));
}

class Spot
{
    public $stays = false;
    public $leaf = '';

    public function stay(): void
    {
        while ($this->stays) {
            note_backtrace($this->leaf); $this->leaf === 'md5' ? md5(text()) : time_nanosleep(1000, 0);
        }
    }

    public function descend(int $depth): int
    {
        if ($depth) {
            return $this->descend($depth - 1) + 1;
        }
        return count(array_map(function (int $unused): void {
            $this->stay();
        }, [1]));
    }
}

function spot(string $leaf): void
{
    $spot = new Spot();
    $spot->leaf = $leaf;
    // The first rounds are for the JIT.
    for ($round = 0; ; $round++) {
        $spot->stays = $round === 200;
        $spot->descend(1000);
    }
}

function deep(): void { spot('md5'); }
function asleep(): void { spot('time_nanosleep'); }

file_put_contents('long.php', '<?php if (!$GLOBALS["argv"]) {' . str_repeat('$a = [$b + 1, f($c)];', 300) . '}');
compiles();
$has_jit = function_exists('opcache_get_status') && (opcache_get_status(false)['jit']['on'] ?? false);
file_put_contents('ready', $has_jit ? "jit\n" : "interpreted\n");
for ($case = "Shop\\$argv[1]"; ; ) {
    $case();
}
