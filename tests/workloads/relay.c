/* A library that puts a frame of its own between a function and its caller. */
#include "burn.h"

void relay(void (*function)(void))
{
	function();
	KEEP_FRAME();
}
