/* Two threads that pass a byte through two pipes. For each slice it prints the round trips a second. */
#include <pthread.h>
#include <unistd.h>

#include "slices.h"

enum {
	TRIPS_PER_LOOK = 100
};

static int there[2], back[2];

FRAME void *answer(void *unused)
{
	char byte;

	while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
		continue;
	return unused;
}

FRAME void ask(void)
{
	char byte = 0;

	for (int i = 0; i < TRIPS_PER_LOOK; i++)
		if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
			exit(1);
}

int main(void)
{
	pthread_t thread;

	if (pipe(there) || pipe(back) || pthread_create(&thread, NULL, answer, NULL))
		return 1;
	for (uint64_t length_ns; (length_ns = next_slice_ns());) {
		uint64_t start_ns = now_ns();
		double trips = 0;

		do {
			ask();
			trips += TRIPS_PER_LOOK;
		} while (now_ns() - start_ns < length_ns);
		printf("%f\n", trips * NS_PER_SECOND / (double)(now_ns() - start_ns));
	}
	return 0;
}
