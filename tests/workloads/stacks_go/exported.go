package main

// A file that exports a function may define none in C.

import "C"

//export calledBack
func calledBack() {
	inCallback()
}
