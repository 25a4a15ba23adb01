/*
 * The program of a test container: creates /dev/ready if it is the first process, then spends its time in the
 * function that -DHOT names. Usage: contained MILLISECONDS [REST], to sleep REST ms after every 10 of work.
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
		for (int i = 0; i < 500000; i++)
			KEEP_FRAME();
	}
}

int main(int argc, char **argv)
{
	if (getpid() == 1)
		creat("/dev/ready", 0644);

	long left = number_argument(argc, argv, 1, 1000), rest = number_argument(argc, argv, 2, 0);

	for (; rest && left > 10; left -= 10) {
		HOT(10000);
		usleep(rest * 1000);
	}
	HOT(left * 1000);
	KEEP_FRAME();
	return 0;
}
