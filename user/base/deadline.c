#include "base/deadline.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/worker.h"

#define FILE_TIMEOUT_NS (2 * NS_PER_SECOND)
#define MAX_TIMEOUT_HALVINGS 4
#define HALVING_LASTS_NS (5 * NS_PER_SECOND)
#define WAIT_SLICES 8
#define READ_PIECE (256u << 10)

struct helper {
	struct worker worker;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	void (*run)(void *job); /* NULL while idle */
	void (*discard)(void *job);
	void *job;
	bool is_dismissed;
};

/* When this thread's file timeout is whole again. */
static __thread uint64_t recovered_ns;

/* Each calling thread has its own helper, so that it never waits for another thread's stalled call. */
static pthread_key_t helper_key;
static pthread_once_t helper_key_once = PTHREAD_ONCE_INIT;

static void *helper_main(void *argument)
{
	struct helper *helper = argument;

	pthread_mutex_lock(&helper->lock);
	while (helper->run || !helper->is_dismissed) {
		if (!helper->run) {
			pthread_cond_wait(&helper->changed, &helper->lock);
			continue;
		}
		pthread_mutex_unlock(&helper->lock);
		helper->run(helper->job);
		pthread_mutex_lock(&helper->lock);
		helper->run = NULL;
		if (helper->is_dismissed)
			helper->discard(helper->job);
		pthread_cond_signal(&helper->changed);
	}
	pthread_mutex_unlock(&helper->lock);
	pthread_cond_destroy(&helper->changed);
	pthread_mutex_destroy(&helper->lock);
	free(helper);
	return NULL;
}

static void dismiss_idle_helper(void *argument)
{
	struct helper *helper = argument;
	struct worker worker = helper->worker;

	pthread_mutex_lock(&helper->lock);
	helper->is_dismissed = true;
	pthread_cond_signal(&helper->changed);
	pthread_mutex_unlock(&helper->lock);
	worker_join(&worker);
}

static void create_helper_key(void)
{
	pthread_key_create(&helper_key, dismiss_idle_helper);
}

/* NULL if no thread can be started. */
static struct helper *own_helper(void)
{
	pthread_once(&helper_key_once, create_helper_key);
	struct helper *helper = pthread_getspecific(helper_key);

	if (helper)
		return helper;
	helper = NEW(struct helper);
	pthread_mutex_init(&helper->lock, NULL);
	pthread_cond_init(&helper->changed, NULL);

	struct error *error = worker_start(&helper->worker, "ebprof-files", helper_main, helper);

	if (error) {
		error_free(error);
		free(helper);
		return NULL;
	}
	pthread_setspecific(helper_key, helper);
	return helper;
}

bool deadline_run(void (*run)(void *job), void (*discard)(void *job), void *job, uint64_t timeout_ns)
{
	struct helper *helper = own_helper();

	if (!helper) {
		run(job);
		return true;
	}
	pthread_mutex_lock(&helper->lock);
	helper->run = run;
	helper->discard = discard;
	helper->job = job;
	pthread_cond_signal(&helper->changed);
	/* Waits in slices, so that time spent stopped by SIGSTOP uses up only one slice. */
	for (int slice = 0; slice < WAIT_SLICES && helper->run; slice++) {
		struct timespec until = monotonic_deadline(monotonic_ns() + timeout_ns / WAIT_SLICES);
		int waited = 0;

		while (helper->run && !waited)
			waited = pthread_cond_clockwait(&helper->changed, &helper->lock, CLOCK_MONOTONIC,
							&until);
	}
	bool has_finished = !helper->run;

	if (!has_finished) {
		helper->is_dismissed = true;
		pthread_detach(helper->worker.thread);
		pthread_setspecific(helper_key, NULL);
		deadline_note_stall();
	}
	pthread_mutex_unlock(&helper->lock);
	return has_finished;
}

void deadline_note_stall(void)
{
	uint64_t now_ns = monotonic_ns();

	recovered_ns = MIN(MAX(recovered_ns, now_ns) + HALVING_LASTS_NS,
			   now_ns + MAX_TIMEOUT_HALVINGS * HALVING_LASTS_NS);
}

uint64_t deadline_file_timeout_at(uint64_t time_ns)
{
	uint64_t left_ns = MAX(recovered_ns, time_ns) - time_ns;

	return FILE_TIMEOUT_NS >> (left_ns + HALVING_LASTS_NS - 1) / HALVING_LASTS_NS;
}

struct file_job {
	int fd;
	uint64_t offset;
	size_t size;
	ssize_t result; /* a negative errno on failure */
	struct stat status;
	uint8_t bytes[];
};

/* Returns the finished job, for the caller to free, or NULL. */
static struct file_job *run_file_job(void (*run)(void *job), int fd, size_t size, uint64_t offset)
{
	struct file_job *job = xmalloc(sizeof(*job) + size);

	*job = (struct file_job){ .fd = fd, .offset = offset, .size = size };
	return deadline_run(run, free, job, deadline_file_timeout_ns()) ? job : NULL;
}

static void run_pread(void *argument)
{
	struct file_job *job = argument;

	job->result = pread(job->fd, job->bytes, job->size, (off_t)job->offset);
	if (job->result < 0)
		job->result = -errno;
}

static ssize_t read_piece(int fd, void *bytes, size_t size, uint64_t offset)
{
	struct iovec piece = { .iov_base = bytes, .iov_len = size };
	ssize_t cached = preadv2(fd, &piece, 1, (off_t)offset, RWF_NOWAIT);

	if (cached > 0)
		return cached;
	AUTO_FREE struct file_job *job = run_file_job(run_pread, fd, MIN(size, READ_PIECE), offset);

	if (!job)
		return -ETIMEDOUT;
	if (job->result > 0)
		memcpy(bytes, job->bytes, job->result);
	return job->result;
}

ssize_t deadline_pread(int fd, void *bytes, size_t size, uint64_t offset)
{
	size_t done = 0;

	if (offset > INT64_MAX - size)
		return -EINVAL;
	while (done < size) {
		ssize_t got = read_piece(fd, (uint8_t *)bytes + done, size - done, offset + done);

		if (got < 0)
			return done && got != -ETIMEDOUT ? (ssize_t)done : got;
		if (!got)
			break;
		done += got;
	}
	return (ssize_t)done;
}

static void run_fstat(void *argument)
{
	struct file_job *job = argument;

	job->result = fstat(job->fd, &job->status) ? -errno : 0;
}

int deadline_fstat(int fd, struct stat *status)
{
	AUTO_FREE struct file_job *job = run_file_job(run_fstat, fd, 0, 0);

	if (!job)
		return ETIMEDOUT;
	*status = job->status;
	return (int)-job->result;
}

static void run_close(void *argument)
{
	close(((struct file_job *)argument)->fd);
}

void deadline_close(int *fd)
{
	if (*fd >= 0)
		free(run_file_job(run_close, take_fd(fd), 0, 0));
}
