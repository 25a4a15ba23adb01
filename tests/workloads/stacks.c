/* stacks CASE MILLISECONDS: spends that much CPU time below a chain of calls that is hard to walk in some
 * way. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "burn.h"

#define SIDE_STACK_SIZE (256 * 1024)

static long budget_us;
static volatile long sink;

#define UNTIL_SPENT for (long end = thread_cpu_us() + budget_us; thread_cpu_us() < end;)

/* Much of these three is prologue and epilogue. The first has no frame, and the second only on one path. */
FRAME long frameless(long n)
{
	/* Long enough that every run has samples here. */
	for (long i = n & 14; i >= 0; i--)
		KEEP_FRAME();
	return n * 3 + 1;
}

FRAME long shrink_wrapped(long n)
{
	return n & 1 ? n : frameless(n) + frameless(n + 1) * n;
}

FRAME long switching(long n)
{
	switch (n & 7) {
	case 0:
		return shrink_wrapped(n) + n;
	case 1:
		return shrink_wrapped(n + 1) * n;
	case 2:
		return shrink_wrapped(n + 3) - n;
	case 3:
		return shrink_wrapped(n) ^ n;
	case 4:
		return shrink_wrapped(n + 2) | n;
	case 5:
		return shrink_wrapped(n + 7) & n;
	default:
		return 0;
	}
}

FRAME void short_calls(void)
{
	UNTIL_SPENT
	for (long i = 0; i < 200000; i++)
		sink = switching(i);
}

FRAME void through_plt(void)
{
	const char *volatile text = "";

	UNTIL_SPENT
	for (int i = 0; i < 200000; i++)
		sink = (long)strlen(text);
}

FRAME void into_vdso(void)
{
	struct timespec now;

	UNTIL_SPENT
	for (int i = 0; i < 20000; i++)
		clock_gettime(CLOCK_MONOTONIC, &now);
}

FRAME void into_kernel(void)
{
	UNTIL_SPENT
	for (int i = 0; i < 5000; i++)
		sink = getppid();
}

FRAME int compare(const void *a, const void *b)
{
	burn(budget_us);
	return *(const int *)a - *(const int *)b;
}

FRAME void callback(void)
{
	int numbers[] = { 2, 1 };

	qsort(numbers, 2, sizeof(*numbers), compare);
}

static volatile sig_atomic_t is_spinning;

/* On a slow machine a signal can come before ualarm has returned. Then the next one does the work. */
FRAME void handler(int number)
{
	if (!is_spinning || sink)
		return;
	burn(budget_us);
	sink = number;
}

FRAME void interrupted(int flags)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = flags };

	sigaction(SIGALRM, &action, NULL);
	ualarm(1000, 20000);
	is_spinning = 1;
	while (!sink)
		;
	ualarm(0, 0);
}

FRAME void same_stack(void)
{
	interrupted(0);
	KEEP_FRAME();
}

FRAME void other_stack(void)
{
	static char stack[SIDE_STACK_SIZE];

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	interrupted(SA_ONSTACK);
}

FRAME __attribute__((noreturn)) void never_returns(void)
{
	burn(budget_us);
	_exit(0);
}

FRAME void ends_in_call(void)
{
	never_returns();
}

/* An over-aligned local beside one of variable size makes gcc keep the CFA in memory. */
FRAME void realigned_frame(long size)
{
	volatile unsigned char aligned[64] __attribute__((aligned(64)));
	volatile unsigned char variable[size];

	aligned[0] = variable[0] = 1;
	burn(budget_us);
	sink = aligned[0] + variable[0];
}

FRAME void realigned(void)
{
	realigned_frame(100);
	KEEP_FRAME();
}

FRAME void recurse(int depth)
{
	if (depth > 1)
		recurse(depth - 1);
	else
		burn(budget_us);
	KEEP_FRAME();
}

FRAME void deep(void)
{
	recurse(1000);
	KEEP_FRAME();
}

FRAME void too_deep(void)
{
	recurse(5000);
	KEEP_FRAME();
}

FRAME void huge_frame(void)
{
	volatile unsigned char untouched[600 * 1024];

	untouched[0] = 1;
	burn(budget_us);
	sink = untouched[0];
}

FRAME void filled_frame(void)
{
	volatile unsigned char filled[600 * 1024];

	for (size_t i = 0; i < sizeof(filled); i += 1024)
		filled[i] = 1;
	burn(budget_us);
	sink = filled[0];
}

/* The return address between the two lies in no copy. */
FRAME void filled_twice(void)
{
	volatile unsigned char filled[600 * 1024];

	filled[0] = 1;
	filled_frame();
	sink = filled[0];
}

FRAME void fiber(void)
{
	burn(budget_us);
	KEEP_FRAME();
}

FRAME void start_fiber(void)
{
#ifdef __GLIBC__
	static char stack[SIDE_STACK_SIZE];
	ucontext_t caller, callee;

	getcontext(&callee);
	callee.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	callee.uc_link = &caller;
	makecontext(&callee, fiber, 0);
	swapcontext(&caller, &callee);
#endif
}

FRAME void *short_thread(void *result)
{
	burn(3000);
	return result;
}

FRAME void short_threads(void)
{
	for (long spent = 0; spent < budget_us; spent += 3000) {
		pthread_t thread;

		pthread_create(&thread, NULL, short_thread, NULL);
		pthread_join(thread, NULL);
	}
}

FRAME void short_forks(void)
{
	for (long spent = 0; spent < budget_us; spent += 3000) {
		if (!fork()) {
			burn(3000);
			_exit(0);
		}
		wait(NULL);
	}
}

FRAME void plain(void)
{
	burn(budget_us);
	KEEP_FRAME();
}

#define CASE(function)              \
	{                           \
#function, function \
	}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = {
		CASE(short_calls),  CASE(through_plt),   CASE(into_vdso),   CASE(into_kernel),
		CASE(callback),     CASE(same_stack),    CASE(other_stack), CASE(ends_in_call),
		CASE(realigned),    CASE(deep),          CASE(too_deep),    CASE(huge_frame),
		CASE(start_fiber),  CASE(short_threads), CASE(short_forks), CASE(plain),
		CASE(filled_frame), CASE(filled_twice),
	};

	budget_us = 1000 * number_argument(argc, argv, 2, 300);
	for (size_t i = 0; argc > 1 && i < sizeof(cases) / sizeof(*cases); i++) {
		if (!strcmp(argv[1], cases[i].name)) {
			cases[i].run();
			return 0;
		}
	}
	fputs("usage: stacks CASE MILLISECONDS\n", stderr);
	return 2;
}
