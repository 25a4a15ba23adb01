#include "symbols/debuginfod.h"

#include <dlfcn.h>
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
	struct debuginfod_client *session;
	bool has_given_up;
};

/* An abandoned fetch still uses the session, so it ends the session itself. */
struct fetch {
	struct debuginfod client;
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
	struct debuginfod *client = &fetching->client;
	const struct debuginfod_settings *settings = &client->settings;

	(void)session;
	if (monotonic_ns() > fetching->deadline_ns) {
		/* Until bytes come, `done` counts the library's rounds of waiting, and there is no total. */
		client->has_given_up |= total <= 0;
		return true;
	}
	if (!client->has_given_up && settings->progress)
		client->has_given_up =
			!settings->progress(settings->context, fetching->path, MAX(done, 0), MAX(total, 0));
	return client->has_given_up;
}

static void run_fetch(void *context)
{
	struct fetch *fetch = context;

	fetching = fetch;
	if (!report_progress(NULL, 0, 0))
		fetch->fd = fetch->client.library.find_debuginfo(
			fetch->client.session, (const unsigned char *)fetch->build_id, 0, NULL);
}

static void free_fetch(struct fetch *fetch)
{
	close_indirect(&fetch->fd);
	free(fetch->build_id);
	free(fetch->path);
	free(fetch);
}

static void discard_fetch(void *context)
{
	struct fetch *fetch = context;

	fetch->client.library.end(fetch->client.session);
	free_fetch(fetch);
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
	struct debuginfod opened = { .settings = *settings };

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
	if (client && client->session)
		client->library.end(client->session);
	free(client);
}

struct object *debuginfod_fetch(struct debuginfod *client, const char *build_id, const char *path)
{
	struct object *object = NULL;

	if (!*build_id || client->has_given_up)
		return NULL;
	struct fetch *fetch = NEW(struct fetch);

	*fetch = (struct fetch){ *client, xstrdup(build_id), xstrdup(path),
				 monotonic_ns() + client->settings.timeout_ns, -1 };
	if (!deadline_run(run_fetch, discard_fetch, fetch, client->settings.timeout_ns + GRACE_NS)) {
		client->session = NULL;
		client->has_given_up = true;
		return NULL;
	}
	client->has_given_up = fetch->client.has_given_up;
	if (fetch->fd >= 0)
		error_free(object_open(take_fd(&fetch->fd), &object));
	free_fetch(fetch);
	if (object && strcmp(object_facts(object)->build_id, build_id) != 0)
		object_free(TAKE(object));
	return object;
}

bool debuginfod_has_given_up(const struct debuginfod *client)
{
	return client->has_given_up;
}
