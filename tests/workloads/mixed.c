/*
 * Spends CPU time where frame pointers are no help: in a callback below qsort, and in the kernel below read.
 * Usage: mixed SORT_MILLISECONDS READ_MILLISECONDS
 */
#include <fcntl.h>
#include <unistd.h>

#include "burn.h"

enum {
	NUMBERS = 2000,
	READ_SIZE = 1 << 20
};

FRAME int compare_numbers(const void *left, const void *right)
{
	for (int i = 0; i < 100; i++)
		KEEP_FRAME();
	return *(const int *)left - *(const int *)right;
}

FRAME void sort_numbers(long milliseconds)
{
	static int numbers[NUMBERS];

	for (long end = thread_cpu_us() + milliseconds * 1000; thread_cpu_us() < end;) {
		for (int i = 0; i < NUMBERS; i++)
			numbers[i] = i * 7919 % NUMBERS;
		qsort(numbers, NUMBERS, sizeof(numbers[0]), compare_numbers);
	}
}

FRAME void read_zeros(long milliseconds)
{
	static char zeros[READ_SIZE];
	int fd = open("/dev/zero", O_RDONLY);

	for (long end = thread_cpu_us() + milliseconds * 1000; thread_cpu_us() < end;)
		for (int i = 0; i < 8; i++)
			if (read(fd, zeros, sizeof(zeros)) < 0)
				exit(1);
	close(fd);
}

int main(int argc, char **argv)
{
	sort_numbers(number_argument(argc, argv, 1, 1000));
	read_zeros(number_argument(argc, argv, 2, 1000));
	return 0;
}
