#include "symbols/debuginfod.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "base/deadline.h"

#define LIBRARY "libdebuginfod.so.1"
#define DEFAULT_TIMEOUT_NS (60 * NS_PER_SECOND)

#ifdef EBPROF_STATIC
#define LIBRARY_HINT \
	"the static binary cannot use debuginfod; use the dynamically linked ebprof, or give --debug-dir"
#else
#define LIBRARY_HINT "install libdebuginfod1 (apt) or elfutils-debuginfod-client (dnf)"
#endif
#define MAX_WAITING_FETCHES 64 /* each has a thread */
/* The callback normally ends a late fetch, but some versions never call it while a server is silent. */
#define GRACE_NS (1500 * NS_PER_MS)

struct debuginfod_client;

/* The part of the library's interface that is used, so that building needs no header of it. */
struct library {
	struct debuginfod_client *(*begin)(void);
	void (*end)(struct debuginfod_client *session);
	int (*find_debuginfo)(struct debuginfod_client *session, const unsigned char *id, int id_size,
			      char **path);
	void (*set_progressfn)(struct debuginfod_client *session,
			       int (*progress)(struct debuginfod_client *session, long done, long total));
};

struct debuginfod {
	struct debuginfod_settings settings;
	struct library library;
	atomic_uint references;
	atomic_bool has_given_up;

	pthread_mutex_t turn; /* files are fetched one at a time */
	struct debuginfod_client *session;
};

/* Both the background job and the call that it makes under a deadline. Each has a reference to the client. */
struct fetch {
	struct debuginfod *client;
	char *build_id;
	char *path;
	uint64_t deadline_ns;
	int fd;
};

/*
 * The library passes no context to its callback. Its function for getting one is loaded at run time, so the
 * callback would need a context to find it.
 */
static __thread struct fetch *fetching;

/* Non-zero stops the fetch. */
static int report_progress(struct debuginfod_client *session, long done, long total)
{
	struct debuginfod *client = fetching->client;
	const struct debuginfod_settings *settings = &client->settings;

	(void)session;
	if (monotonic_ns() > fetching->deadline_ns) {
		/* Until bytes come, `done` counts the library's rounds of waiting, and there is no total. */
		if (total <= 0)
			client->has_given_up = true;
		return true;
	}
	if (!client->has_given_up && settings->progress &&
	    !settings->progress(settings->context, fetching->path, MAX(done, 0), MAX(total, 0)))
		client->has_given_up = true;
	return client->has_given_up;
}

static void release_client(struct debuginfod *client)
{
	if (--client->references)
		return;
	client->library.end(client->session);
	pthread_mutex_destroy(&client->turn);
	free(client);
}

static struct fetch *fetch_new(struct debuginfod *client, const char *build_id, const char *path)
{
	struct fetch fetch = { client, xstrdup(build_id), xstrdup(path),
			       monotonic_ns() + client->settings.timeout_ns, -1 };

	client->references++;
	return xmemdup(&fetch, sizeof(fetch));
}

static void fetch_free(void *context)
{
	struct fetch *fetch = context;

	release_client(fetch->client);
	close_indirect(&fetch->fd);
	free(fetch->build_id);
	free(fetch->path);
	free(fetch);
}

static void call_library(void *context)
{
	struct fetch *call = context;

	fetching = call;
	if (!report_progress(NULL, 0, 0))
		call->fd = call->client->library.find_debuginfo(
			call->client->session, (const unsigned char *)call->build_id, 0, NULL);
}

/* An abandoned call still uses the session, so no other may follow it. */
static void run_fetch(void *context)
{
	struct fetch *fetch = context;
	struct debuginfod *client = fetch->client;

	pthread_mutex_lock(&client->turn);
	if (!client->has_given_up) {
		struct fetch *call = fetch_new(client, fetch->build_id, fetch->path);

		if (deadline_run(call_library, fetch_free, call, client->settings.timeout_ns + GRACE_NS)) {
			fetch->fd = take_fd(&call->fd);
			fetch_free(call);
		} else {
			client->has_given_up = true;
		}
	}
	pthread_mutex_unlock(&client->turn);
}

static bool load_library(struct library *library)
{
	void *handle = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);

	if (!handle)
		return false;
	library->begin = dlsym(handle, "debuginfod_begin");
	library->end = dlsym(handle, "debuginfod_end");
	library->find_debuginfo = dlsym(handle, "debuginfod_find_debuginfo");
	library->set_progressfn = dlsym(handle, "debuginfod_set_progressfn");
	return library->begin && library->end && library->find_debuginfo && library->set_progressfn;
}

struct error *debuginfod_open(const struct debuginfod_settings *settings, struct debuginfod **client)
{
	const char *urls = getenv("DEBUGINFOD_URLS");
	struct debuginfod opened = { .settings = *settings,
				     .references = 1,
				     .turn = PTHREAD_MUTEX_INITIALIZER };

	if (!urls || !urls[strspn(urls, " ")])
		return error_hint(error_new("--debuginfod needs a server, and DEBUGINFOD_URLS names none"),
				  "sudo drops that variable: run sudo DEBUGINFOD_URLS=URL ebprof ...");
	if (!load_library(&opened.library))
		return error_hint(error_new("cannot load " LIBRARY ", which --debuginfod needs"),
				  LIBRARY_HINT);
	opened.session = opened.library.begin();
	if (!opened.session)
		return error_new("cannot start a debuginfod client");
	opened.library.set_progressfn(opened.session, report_progress);
	if (!opened.settings.timeout_ns)
		opened.settings.timeout_ns = DEFAULT_TIMEOUT_NS;
	*client = xmemdup(&opened, sizeof(opened));
	return NULL;
}

void debuginfod_close(struct debuginfod *client)
{
	struct timespec until = timespec_from_ns(clock_ns(CLOCK_REALTIME) + GRACE_NS);

	if (!client)
		return;
	client->has_given_up = true;
	/* The library should be idle before exit() takes it apart. */
	if (!pthread_mutex_timedlock(&client->turn, &until))
		pthread_mutex_unlock(&client->turn);
	release_client(client);
}

struct background *debuginfod_start(struct debuginfod *client, const char *build_id, const char *path)
{
	if (!*build_id || client->has_given_up || client->references > MAX_WAITING_FETCHES)
		return NULL;
	return background_start(run_fetch, fetch_free, fetch_new(client, build_id, path));
}

int debuginfod_collect(struct background **download, uint64_t until_ns)
{
	struct fetch *fetch = *download ? background_wait(*download, until_ns) : NULL;
	int fd = fetch ? take_fd(&fetch->fd) : -1;

	if (fetch)
		background_free(TAKE(*download));
	return fd;
}

bool debuginfod_has_given_up(const struct debuginfod *client)
{
	return client->has_given_up;
}
