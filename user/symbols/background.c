#include "symbols/background.h"

#include "base/clock.h"
#include "base/worker.h"

struct background {
	void (*run)(void *job);
	void (*discard)(void *job);
	void *job;
	struct worker worker;

	pthread_mutex_t lock;
	pthread_cond_t finished;
	bool has_run;
	bool is_abandoned;
};

static void destroy(struct background *background)
{
	background->discard(background->job);
	pthread_cond_destroy(&background->finished);
	pthread_mutex_destroy(&background->lock);
	free(background);
}

static void *run_job(void *context)
{
	struct background *background = context;

	background->run(background->job);
	pthread_mutex_lock(&background->lock);
	bool is_abandoned = background->is_abandoned;

	background->has_run = true;
	pthread_cond_signal(&background->finished);
	pthread_mutex_unlock(&background->lock);
	if (is_abandoned)
		destroy(background);
	return NULL;
}

struct background *background_start(void (*run)(void *job), void (*discard)(void *job), void *job)
{
	struct background *background = NEW(struct background);

	*background = (struct background){ run, discard, job, .lock = PTHREAD_MUTEX_INITIALIZER,
					   .finished = PTHREAD_COND_INITIALIZER };

	struct error *error = worker_start(&background->worker, "ebprof-debug", run_job, background);

	if (error)
		run_job(background);
	error_free(error);
	return background;
}

void *background_wait(struct background *background, uint64_t until_ns)
{
	pthread_mutex_lock(&background->lock);
	for (uint64_t now_ns; !background->has_run && (now_ns = monotonic_ns()) < until_ns;) {
		struct timespec until = monotonic_deadline(MIN(until_ns, now_ns + NS_PER_SECOND));

		pthread_cond_clockwait(&background->finished, &background->lock, CLOCK_MONOTONIC, &until);
	}
	bool has_run = background->has_run;

	pthread_mutex_unlock(&background->lock);
	return has_run ? background->job : NULL;
}

void background_free(struct background *background)
{
	if (!background)
		return;
	pthread_mutex_lock(&background->lock);
	bool has_run = background->has_run;

	background->is_abandoned = !has_run;
	if (!has_run)
		pthread_detach(background->worker.thread);
	pthread_mutex_unlock(&background->lock);
	if (has_run) {
		worker_join(&background->worker);
		destroy(background);
	}
}
