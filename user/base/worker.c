#include "base/worker.h"

#include <signal.h>

struct error *worker_start(struct worker *worker, const char *name, void *(*run)(void *), void *argument)
{
	sigset_t all;
	sigset_t before;

	sigfillset(&all);
	/* A fault must still reach its handler. */
	sigdelset(&all, SIGBUS);
	sigdelset(&all, SIGSEGV);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int code = pthread_create(&worker->thread, NULL, run, argument);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (code)
		return error_hint(error_errno(code, "cannot start a thread"),
				  "raise the limit on tasks (ulimit -u, or the cgroup's pids.max)");
	worker->is_running = true;
	pthread_setname_np(worker->thread, name);
	return NULL;
}

void worker_join(struct worker *worker)
{
	if (worker->is_running)
		pthread_join(worker->thread, NULL);
	worker->is_running = false;
}
