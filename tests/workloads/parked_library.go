// A library with one goroutine that waits for ever, and one that works: ebprof finds a library by its samples.
package main

import "C"
import "time"

func parked() { select {} }

func works() {
	for ; ; time.Sleep(20 * time.Millisecond) {
		for start := time.Now(); time.Since(start) < 10*time.Millisecond; {
		}
	}
}

func init() {
	go parked()
	go works()
}

func main() {}
