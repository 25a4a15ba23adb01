/*
 * TSan does not know pthread_clockjoin_np, and aborts when a thread that was joined with it has its id
 * reused. The TSan build links this version, which joins with a call that TSan does know.
 */
#include <pthread.h>

#include "base/clock.h"

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved */
int pthread_clockjoin_np(pthread_t thread, void **result, clockid_t clock, const struct timespec *deadline)
{
	struct timespec now, real_now;

	clock_gettime(clock, &now);
	clock_gettime(CLOCK_REALTIME, &real_now);
	struct timespec real_deadline =
		timespec_from_ns(timespec_to_ns(real_now) + timespec_to_ns(*deadline) - timespec_to_ns(now));

	return pthread_timedjoin_np(thread, result, &real_deadline);
}
