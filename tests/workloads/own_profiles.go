// Writes heap.pprof and cpu.pprof with Go's own profiler.
// The heap profile has 16 live blocks of 1 MiB from keep, and 48 freed ones from churn.
// The CPU samples in spin have the label tenant=acme.
package main

import (
	"context"
	"os"
	"runtime"
	"runtime/pprof"
	"syscall"
)

var kept [16][]byte
var sink []byte

//go:noinline
func keep() {
	for i := range kept {
		kept[i] = make([]byte, 1<<20)
	}
}

//go:noinline
func churn() {
	for i := 0; i < 48; i++ {
		sink = make([]byte, 1<<20)
	}
	sink = nil
}

//go:noinline
func spin(context.Context) {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	for end := usage.Utime.Nano() + 200e6; usage.Utime.Nano() < end; {
		for i := 0; i < 1000000; i++ {
			kept[0][0]++
		}
		check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func create(name string) *os.File {
	file, err := os.Create(name)
	check(err)
	return file
}

func main() {
	runtime.MemProfileRate = 1
	keep()
	churn()
	runtime.GC()
	runtime.GC()
	check(pprof.WriteHeapProfile(create("heap.pprof")))
	check(pprof.StartCPUProfile(create("cpu.pprof")))
	pprof.Do(context.Background(), pprof.Labels("tenant", "acme"), spin)
	pprof.StopCPUProfile()
}
