package main

/*
__attribute__((noinline)) void spin_in_c(void)
{
	for (volatile int i = 0; i < 2000000; i++)
		;
}

void calledBack(void);

__attribute__((noinline)) void call_back(void)
{
	calledBack();
	__asm__ volatile("");
}
*/
import "C"

//go:noinline
func callC() {
	C.spin_in_c()
}

//go:noinline
func callThroughC() {
	C.call_back()
}

var inCallback = callLeaf

//go:noinline
func descend(depth int, bottom func()) {
	if depth == 0 {
		bottom()
	} else {
		descend(depth-1, bottom)
	}
}

// Makes the runtime move this goroutine's stack, and has other goroutines overwrite the old one.
func outgrowStack() {
	arrived, done := make(chan int), make(chan int)
	descend(2000, func() {})
	for i := 0; i < 64; i++ {
		go descend(16<<(i%4), func() { arrived <- 0; <-done })
		<-arrived
	}
	callLeaf()
	close(done)
}

// A new goroutine has a small stack.
func callFromNewGoroutine() {
	done := make(chan int)
	inCallback = outgrowStack
	go func() {
		callThroughC()
		close(done)
	}()
	<-done
}

func init() {
	cases["moved"] = callFromNewGoroutine
	cases["callback"] = callThroughC
	cases["cgo"] = callC
}
