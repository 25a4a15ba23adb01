// Usage: stacks_go CASE. Spends CPU time below a known chain of calls.
package main

import (
	"os"
	"runtime"
	"syscall"
	"time"
)

var (
	sink  int
	cases = map[string]func(){"leaf": callLeaf, "vdso": readClock, "systemstack": collect, "fault": survive}
)

// Calls step until the process has used another 0.6 s of CPU time.
//
//go:noinline
func repeat(step func()) {
	var usage syscall.Rusage
	for usage.Utime.Nano()+usage.Stime.Nano() < 600e6 {
		step()
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			panic(err)
		}
	}
}

//go:noinline
func leaf(n int) int {
	for i := 0; i < 20; i++ {
		n = n*3 + i
	}
	return n
}

func inlined(n int) int {
	return leaf(n) + 1
}

//go:noinline
func callLeaf() {
	for i := 0; i < 100000; i++ {
		sink = inlined(i)
	}
}

//go:noinline
func readClock() {
	for i := 0; i < 10000; i++ {
		sink = time.Now().Nanosecond()
	}
}

// The runtime walks the stack on the system's stack.
//
//go:noinline
func collect() {
	text := make([]byte, 4096)
	for i := 0; i < 200; i++ {
		sink = runtime.Stack(text, false)
	}
}

// Its first instruction faults.
//
//go:noinline
func load(from *int) int {
	return *from
}

//go:noinline
func survive() {
	defer func() {
		_ = recover()
		callLeaf()
	}()
	sink = load(nil)
}

func main() {
	repeat(cases[os.Args[1]])
}
