#include "cli/record/signals.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"

/* timeout and sudo may deliver a signal twice. A repeat within this time is ignored. */
#define DUPLICATE_SIGNAL_NS (500 * NS_PER_MS)

static void watched_signals(sigset_t *set)
{
	struct sigaction hangup;

	sigemptyset(set);
	sigaddset(set, SIGINT);
	sigaddset(set, SIGTERM);
	sigaddset(set, SIGUSR1);
	/* Under nohup, SIGHUP stays ignored. */
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaddset(set, SIGHUP);
}

static void *run(void *context)
{
	struct signal_watch *watch = context;
	uint64_t asked_ns = 0;
	sigset_t set;
	int number;

	watched_signals(&set);
	while (!sigwait(&set, &number)) {
		if (number == SIGUSR1) {
			watch->wants_cut = true;
		} else if (!asked_ns || monotonic_ns() - asked_ns > DUPLICATE_SIGNAL_NS) {
			if (asked_ns &&
			    (!watch->skips_downloads || atomic_exchange(watch->skips_downloads, true)))
				_exit(128 + number);
			asked_ns = monotonic_ns();
			watch->wants_stop = true;
		}
		if (watch->is_closing)
			break;
		eventfd_write(watch->fd, 1);
	}
	return NULL;
}

struct error *signals_watch(struct signal_watch *watch, _Atomic bool *skips_downloads)
{
	sigset_t set;

	watched_signals(&set);
	pthread_sigmask(SIG_BLOCK, &set, NULL);
	/* A standard error that is closed, or past the file size limit, must not end ebprof before the
	 * profile is written. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	watch->skips_downloads = skips_downloads;
	watch->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (watch->fd < 0)
		return error_errno(errno, "cannot create an eventfd");
	return worker_start(&watch->worker, "ebprof-signals", run, watch);
}

void signals_clear(struct signal_watch *watch)
{
	eventfd_t count;

	eventfd_read(watch->fd, &count);
}

void signals_close(struct signal_watch *watch)
{
	if (!watch->worker.is_running)
		return;
	watch->is_closing = true;
	pthread_kill(watch->worker.thread, SIGUSR1);
	worker_join(&watch->worker);
	close_indirect(&watch->fd);
}
