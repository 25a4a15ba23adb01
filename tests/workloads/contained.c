/*
 * The program of a test container: creates /dev/ready if it is the first process, then spends its time in the
 * function that -DHOT names. Usage: contained MILLISECONDS.
 */
#include <fcntl.h>
#include <unistd.h>

#include "burn.h"

#ifndef HOT
#define HOT hot
#endif

FRAME void HOT(long microseconds)
{
	long end = thread_cpu_us() + microseconds;

	while (thread_cpu_us() < end) {
		for (int i = 0; i < 2000000; i++)
			KEEP_FRAME();
	}
}

int main(int argc, char **argv)
{
	if (getpid() == 1)
		creat("/dev/ready", 0644);
	HOT(number_argument(argc, argv, 1, 1000) * 1000);
	KEEP_FRAME();
	return 0;
}
