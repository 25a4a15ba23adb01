/*
 * Waits in known ways. Where the scheduler has a say in the answer, it prints what it measured itself, as
 * lines of "NAME MICROSECONDS". Usage: waits CASE AMOUNT, with the cases of the table at the end.
 */
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int there[2], back[2];
static long middling_us; /* in calls that took from 1 to 100 ms */

static long wall_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* The time that this thread has spent waiting for a CPU. */
static long queued_us(void)
{
	char text[128] = "";
	char *rest;
	int fd = open("/proc/thread-self/schedstat", O_RDONLY);

	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
		err(1, "schedstat");
	close(fd);
	strtol(text, &rest, 10);
	return strtol(rest, NULL, 10) / 1000;
}

FRAME void nap(long microseconds)
{
	usleep(microseconds);
	KEEP_FRAME();
}

FRAME void duty(long rounds)
{
	for (long i = 0; i < rounds; i++) {
		nap(75000);
		burn(25000);
	}
}

FRAME void spin(long milliseconds)
{
	burn(milliseconds * 1000);
	KEEP_FRAME();
}

/* The file holds a function's name while the task is blocked and off its CPU, and else 0. */
static int has_left_cpu(int wchan)
{
	char first;

	return pread(wchan, &first, 1, 0) != 1 || first != '0';
}

/* A parent's wait for its vfork child is uninterruptible, and needs no slow disk. */
FRAME void stall(long milliseconds)
{
	const struct timespec length = { milliseconds / 1000, milliseconds % 1000 * 1000000 };
	int parent_wchan = open("/proc/self/wchan", O_RDONLY);

	/* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
	if (!vfork()) {
		for (int tries = 0; tries < 1000 && !has_left_cpu(parent_wchan); tries++)
			usleep(100);
		nanosleep(&length, NULL);
		_exit(0);
	}
	/* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
	wait(NULL);
	KEEP_FRAME();
}

FRAME void *idle_worker(void *unused)
{
	pause();
	return unused;
}

static pthread_t start(void *(*function)(void *), const char *name, long argument)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 256 * 1024);
	if (pthread_create(&thread, &small, function, (void *)argument))
		errx(1, "cannot start a thread");
	pthread_setname_np(thread, name);
	return thread;
}

static void announce(void)
{
	close(creat("ready", 0644));
}

FRAME void pool(long threads)
{
	for (long i = 0; i < threads; i++)
		start(idle_worker, "idler", 0);
	announce();
	pause();
	KEEP_FRAME();
}

FRAME void slow_holder(void)
{
	pthread_mutex_lock(&lock);
	usleep(20000);
	pthread_mutex_unlock(&lock);
	KEEP_FRAME();
}

FRAME void quick_visitor(void)
{
	pthread_mutex_lock(&lock);
	pthread_mutex_unlock(&lock);
	KEEP_FRAME();
}

FRAME void *visit(void *unused)
{
	while (!usleep(1000))
		quick_visitor();
	return unused;
}

FRAME void convoy(long visitors)
{
	for (long i = 0; i < visitors; i++)
		start(visit, "visitor", 0);
	for (long i = 0; i < 3 * visitors; i++)
		start(idle_worker, "idler", 0);
	announce();
	while (!usleep(2000))
		slow_holder();
}

/* Answers each byte: at once, or after that many milliseconds. */
FRAME void *answer(void *unused)
{
	for (char delay; read(there[0], &delay, 1) == 1;) {
		if (delay)
			nap(delay * 1000L);
		if (write(back[1], &delay, 1) != 1)
			break;
	}
	return unused;
}

static void ask(char delay)
{
	if (write(there[1], &delay, 1) != 1 || read(back[0], &delay, 1) != 1)
		err(1, "pipe");
}

FRAME void often(char delay)
{
	ask(delay);
	KEEP_FRAME();
}

FRAME void seldom(char delay)
{
	ask(delay);
	KEEP_FRAME();
}

static void start_answering(void)
{
	if (pipe(there) || pipe(back))
		err(1, "pipe");
	start(answer, "answerer", 0);
}

/* Returns the time off the CPU in `count` calls, of which the last waits for `delay` milliseconds. */
FRAME long burst(void (*site)(char), long count, char delay)
{
	long before = wall_us() - thread_cpu_us();

	for (long i = 1; i <= count; i++) {
		long start_us = wall_us();

		site(i == count ? delay : 0);

		long length_us = wall_us() - start_us;

		if (length_us >= 1000 && length_us < 100000)
			middling_us += length_us;
	}
	return wall_us() - thread_cpu_us() - before;
}

/* Two sites at one stack depth, with rare waits of middling and of great length among the short ones. */
FRAME void storm(long rounds)
{
	long often_us = 0, seldom_us = 0;

	start_answering();
	for (long i = 1; i <= rounds; i++) {
		often_us += burst(often, 3000, i % 10 ? 0 : 3);
		seldom_us += burst(seldom, 1000, i % 25 ? 0 : 120);
	}
	printf("often %ld\nseldom %ld\nmiddling %ld\n", often_us, seldom_us, middling_us);
}

/* A storm that ends in a wait with no end. */
FRAME void hang(long trips)
{
	char byte;

	start_answering();
	burst(often, trips, 0);
	announce();
	exit(read(back[0], &byte, 1) != 1);
}

FRAME void by_usleep(long milliseconds)
{
	usleep(milliseconds * 1000);
	KEEP_FRAME();
}

FRAME void by_poll(long milliseconds)
{
	poll(NULL, 0, (int)milliseconds);
	KEEP_FRAME();
}

FRAME void *alternate(void *milliseconds)
{
	for (;;) {
		by_usleep((long)milliseconds);
		by_poll((long)milliseconds);
	}
}

/* Too many waits for each to be captured, at two sites whose frames take the same place on the stack. */
FRAME void swarm(long threads)
{
	for (long i = 0; i < threads; i++)
		start(alternate, "member", 5 + i % 16);
	announce();
	pause();
	KEEP_FRAME();
}

FRAME void before_signal(const sigset_t *signals)
{
	sigwaitinfo(signals, NULL);
	KEEP_FRAME();
}

FRAME void *follow_signal(void *exits)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	before_signal(&signals);
	return exits ? NULL : idle_worker(NULL);
}

FRAME void fill_ring(long depth)
{
	if (depth)
		fill_ring(depth - 1);
	else
		usleep(1200);
	KEEP_FRAME();
}

FRAME void *keep_filling(void *unused)
{
	for (;;)
		fill_ring(1000);
	return unused;
}

/* A SIGUSR1 ends the wait of one of two threads: "mover" then waits elsewhere, and "leaver" exits. */
FRAME void flood(long fillers)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	start(follow_signal, "mover", 0);
	start(follow_signal, "leaver", 1);
	for (long i = 0; i < fillers; i++)
		start(keep_filling, "filler", 0);
	announce();
	pause();
	KEEP_FRAME();
}

static pthread_barrier_t gate;

FRAME void *await_gate(void *unused)
{
	for (;;)
		pthread_barrier_wait(&gate);
	return unused;
}

FRAME void herd(long threads)
{
	pthread_barrier_init(&gate, NULL, threads + 1);
	for (long i = 0; i < threads; i++)
		start(await_gate, "member", 0);
	announce();
	while (!usleep(500000))
		pthread_barrier_wait(&gate);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(long amount);
	} cases[] = {
		{ "duty", duty },     { "spin", spin },   { "stall", stall }, { "pool", pool },
		{ "convoy", convoy }, { "storm", storm }, { "hang", hang },   { "swarm", swarm },
		{ "flood", flood },   { "herd", herd },
	};

	for (size_t i = 0; argc == 3 && i < sizeof(cases) / sizeof(*cases); i++) {
		if (strcmp(argv[1], cases[i].name) != 0)
			continue;

		/* Reading the CPU clock often ends a time slice, so it stays outside the other two. */
		long running = -thread_cpu_us();
		long queued = -queued_us();
		long wall = -wall_us();

		cases[i].run(number_argument(argc, argv, 2, 0));
		wall += wall_us();
		queued += queued_us();
		running += thread_cpu_us();
		printf("wall %ld\nrunning %ld\nqueued %ld\n", wall, running, queued);
		return 0;
	}
	errx(2, "usage: waits CASE AMOUNT");
}
