package main

/*
__attribute__((noinline)) void spin_in_c(void)
{
	for (volatile int i = 0; i < 2000000; i++)
		;
}
*/
import "C"

//go:noinline
func callC() {
	C.spin_in_c()
}

func init() {
	cases["cgo"] = callC
}
