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

func init() {
	cases["callback"] = callThroughC
	cases["cgo"] = callC
}
