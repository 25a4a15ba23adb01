#include "base/deadline.h"

#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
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
	void (*work)(void *argument); /* NULL while idle */
	void *argument;
	uint64_t recovered_ns;    /* the caller's */
	uint64_t calls;           /* how many have begun */
	uint64_t call_timeout_ns; /* 0 between calls */
	bool is_dismissed;
	jmp_buf cut_off;
};

/* The helper that this thread is, if any. */
static __thread struct helper *running_helper;

/* When this thread's file timeout is whole again. */
static __thread uint64_t recovered_ns;

/* Each calling thread has its own helper, so that it never waits for another thread's stalled call. */
static pthread_key_t helper_key;
static pthread_once_t helper_key_once = PTHREAD_ONCE_INIT;

static void serve(struct helper *helper)
{
	pthread_mutex_lock(&helper->lock);
	while (!helper->is_dismissed) {
		if (!helper->work) {
			pthread_cond_wait(&helper->changed, &helper->lock);
			continue;
		}
		recovered_ns = helper->recovered_ns;
		pthread_mutex_unlock(&helper->lock);
		helper->work(helper->argument);
		pthread_mutex_lock(&helper->lock);
		helper->work = NULL;
		pthread_cond_signal(&helper->changed);
	}
	pthread_mutex_unlock(&helper->lock);
}

static void *helper_main(void *argument)
{
	struct helper *helper = running_helper = argument;

	if (!setjmp(helper->cut_off))
		serve(helper);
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

struct call {
	void (*run)(void *job);
	void (*discard)(void *job);
	void *job;
	uint64_t timeout_ns;
};

/* On the helper. Does not return if it was abandoned meanwhile. */
static void make_call(void *argument)
{
	struct helper *helper = running_helper;
	struct call call = *(struct call *)argument;

	pthread_mutex_lock(&helper->lock);
	helper->calls++;
	helper->call_timeout_ns = MAX(call.timeout_ns, 1);
	pthread_mutex_unlock(&helper->lock);
	call.run(call.job);
	pthread_mutex_lock(&helper->lock);
	helper->call_timeout_ns = 0;
	bool was_abandoned = helper->is_dismissed;

	pthread_mutex_unlock(&helper->lock);
	if (was_abandoned) {
		call.discard(call.job);
		longjmp(helper->cut_off, 1);
	}
}

/* With the lock held. Waits in slices, so that time spent stopped by SIGSTOP uses up only one slice. */
static bool await_work(struct helper *helper, uint64_t timeout_ns)
{
	for (int slices = 0; helper->work && slices < WAIT_SLICES;) {
		uint64_t calls = helper->calls;
		struct timespec until = monotonic_deadline(
			monotonic_ns() + (helper->call_timeout_ns ?: timeout_ns) / WAIT_SLICES);
		int waited = 0;

		while (helper->work && !waited)
			waited = pthread_cond_clockwait(&helper->changed, &helper->lock, CLOCK_MONOTONIC,
							&until);
		slices = helper->call_timeout_ns ? (helper->calls == calls ? slices + 1 : 1) : 0;
	}
	return !helper->work;
}

static bool run_on_helper(struct helper *helper, void (*work)(void *argument), void *argument,
			  uint64_t timeout_ns)
{
	pthread_mutex_lock(&helper->lock);
	helper->work = work;
	helper->argument = argument;
	helper->recovered_ns = recovered_ns;
	pthread_cond_signal(&helper->changed);

	bool has_finished = await_work(helper, timeout_ns);

	if (!has_finished) {
		helper->is_dismissed = true;
		pthread_detach(helper->worker.thread);
		pthread_setspecific(helper_key, NULL);
		deadline_note_stall();
	}
	pthread_mutex_unlock(&helper->lock);
	return has_finished;
}

bool deadline_run(void (*run)(void *job), void (*discard)(void *job), void *job, uint64_t timeout_ns)
{
	struct call call = { run, discard, job, timeout_ns };
	struct helper *helper = running_helper ? NULL : own_helper();

	if (helper)
		return run_on_helper(helper, make_call, &call, timeout_ns);
	/* A call inside another call is under that one's deadline. */
	if (running_helper && !running_helper->call_timeout_ns)
		make_call(&call);
	else
		run(job);
	return true;
}

bool deadline_batch(void (*work)(void *argument), void *argument)
{
	struct helper *helper = running_helper ? NULL : own_helper();

	if (helper)
		return run_on_helper(helper, work, argument, deadline_file_timeout_ns());
	work(argument);
	return true;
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
