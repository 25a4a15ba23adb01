#include "symbols/debug_sources.h"

#include <fcntl.h>

#include "base/clock.h"
#include "object/debug_match.h"
#include "symbols/debuginfod.h"

#define LAST_CHECKSUM_WAIT_NS NS_PER_SECOND
#define FIRST_PAUSE_NS (5 * NS_PER_SECOND)
#define MAX_PAUSE_NS (300 * NS_PER_SECOND)

void debug_sources_init(struct debug_sources *sources, const struct symbol_settings *settings,
			struct object *object)
{
	*sources = (struct debug_sources){
		.settings = settings,
		.object = object,
		.shared_fd = -1,
		.search = { .root_fd = -1,
			    .debug_dirs = settings->debug_dirs,
			    .debug_dir_count = settings->debug_dir_count },
	};
}

/* Its next read fails. */
static void cancel_checksum(struct debug_sources *sources)
{
	if (sources->checksum)
		object_release_file(sources->checked);
	background_free(TAKE(sources->checksum));
}

void debug_sources_free(struct debug_sources *sources)
{
	cancel_checksum(sources);
	background_free(sources->download);
	background_free(sources->shared_download);
	close_indirect(&sources->shared_fd);
	close_indirect(&sources->search.root_fd);
	free((char *)sources->search.path);
	object_free(sources->separate);
}

void debug_sources_set_root(struct debug_sources *sources, int root_fd, const char *path)
{
	struct debug_search *search = &sources->search;

	close_indirect(&search->root_fd);
	free((char *)search->path);
	search->root_fd = root_fd < 0 ? -1 : fcntl(root_fd, F_DUPFD_CLOEXEC, 0);
	search->path = xstrdup(path);
	/* Out of descriptors: the target's paths must not be tried on the host. */
	search->is_host_only = root_fd >= 0 && search->root_fd < 0;
	sources->has_searched = false;
}

struct checksum_job {
	struct object *unchecked;
	struct object *otherwise; /* may be NULL */
	uint32_t checksum;
	bool matches;
};

static void run_checksum(void *context)
{
	struct checksum_job *job = context;

	job->matches = debug_has_checksum(job->unchecked, job->checksum);
}

static void discard_checksum(void *context)
{
	struct checksum_job *job = context;

	object_free(job->unchecked);
	object_free(job->otherwise);
	free(job);
}

static void collect_checksum(struct debug_sources *sources, uint64_t until_ns)
{
	struct checksum_job *job = sources->checksum ? background_wait(sources->checksum, until_ns) : NULL;

	if (!job)
		return;
	sources->search.has_stalled |= object_has_stalled(job->unchecked);
	if (!object_fault(job->unchecked)) {
		sources->search.saw_mismatch |= !job->matches;
		sources->separate = job->matches ? TAKE(job->unchecked) : TAKE(job->otherwise);
	}
	/* Without a file too: the next lookup must ask the server. */
	sources->has_news = true;
	background_free(TAKE(sources->checksum));
}

void debug_sources_release(struct debug_sources *sources)
{
	close_indirect(&sources->search.root_fd);
	sources->search.is_host_only = true;
	sources->has_searched &= !sources->checksum;
	cancel_checksum(sources);
	if (sources->separate && !sources->is_from_server) {
		object_release_file(sources->separate);
		sources->has_searched = false;
	}
}

static void reopen_with(struct debug_sources *sources, struct object *found)
{
	if (found && object_facts(found)->identity == object_facts(sources->separate)->identity)
		object_adopt_file(sources->separate, found);
	object_free(found);
}

static void search_locally(struct debug_sources *sources)
{
	struct object *unchecked;
	struct object *found = debug_file_find(sources->object, &sources->search, &unchecked);

	if (sources->separate) {
		reopen_with(sources, found);
		reopen_with(sources, unchecked);
	} else if (unchecked) {
		struct checksum_job job = { unchecked, found, debug_link_of(sources->object).checksum,
					    false };

		sources->checked = unchecked;
		sources->checksum =
			background_start(run_checksum, discard_checksum, xmemdup(&job, sizeof(job)));
	} else {
		sources->separate = found;
	}
}

struct object *debug_sources_separate(struct debug_sources *sources, bool may_ask_server)
{
	struct debuginfod *server = sources->settings->debuginfod;

	if (!sources->has_searched && !sources->checksum &&
	    (!sources->separate || !object_is_readable(sources->separate)))
		search_locally(sources);
	sources->has_searched = true;
	if (!may_ask_server) {
		collect_checksum(sources, monotonic_ns() + LAST_CHECKSUM_WAIT_NS);
	} else if (!sources->separate && !sources->checksum && server && !sources->has_asked_server) {
		sources->download = debuginfod_start(server, object_facts(sources->object)->build_id,
						     sources->search.path);
		sources->has_asked_server = sources->download;
	}
	return sources->separate;
}

/* Takes `fd`. NULL unless the file has this build id. */
static struct object *open_download(int fd, const char *build_id)
{
	struct object *object = NULL;

	if (fd >= 0)
		error_free(object_open(fd, &object));
	if (object && strcmp(object_facts(object)->build_id, build_id) != 0)
		object_free(TAKE(object));
	return object;
}

struct object *debug_sources_find_shared(struct debug_sources *sources, struct object *debug)
{
	struct object *shared = debug_file_find_shared(debug, &sources->search);
	AUTO_FREE char *id = debug_file_shared_id(debug);

	if (shared || !id || !sources->settings->debuginfod)
		return shared;
	if (!sources->has_asked_for_shared)
		sources->shared_download =
			debuginfod_start(sources->settings->debuginfod, id, sources->search.path);
	sources->has_asked_for_shared = true;
	return open_download(fcntl(sources->shared_fd, F_DUPFD_CLOEXEC, 0), id);
}

static void collect_downloads(struct debug_sources *sources, uint64_t until_ns)
{
	struct object *found = open_download(debuginfod_collect(&sources->download, until_ns),
					     object_facts(sources->object)->build_id);
	int shared_fd = debuginfod_collect(&sources->shared_download, until_ns);

	if (found && debug_match(sources->object, found, false) == DEBUG_OTHER_BUILD) {
		sources->search.saw_mismatch = true;
	} else if (found && !sources->separate && !sources->checksum) {
		sources->separate = TAKE(found);
		sources->is_from_server = sources->has_news = true;
	}
	object_free(found);
	if (shared_fd >= 0) {
		sources->shared_fd = shared_fd;
		sources->has_news = true;
	}
}

static bool has_passing_fault(const struct debug_sources *sources)
{
	if (sources->search.is_host_only || sources->checksum || sources->is_from_server)
		return false;
	return sources->separate ? object_fault(sources->separate)
				 : sources->search.has_stalled || sources->search.lacks_descriptors;
}

static void retry_if_due(struct debug_sources *sources)
{
	if (!has_passing_fault(sources))
		return;
	if (!sources->retry_ns) {
		sources->pause_ns = MIN(MAX(2 * sources->pause_ns, FIRST_PAUSE_NS), MAX_PAUSE_NS);
		sources->retry_ns = monotonic_ns() + sources->pause_ns;
	}
	if (monotonic_ns() < sources->retry_ns)
		return;
	sources->retry_ns = 0;
	sources->search.has_stalled = sources->search.lacks_descriptors = false;
	if (sources->separate)
		object_release_file(sources->separate);
	search_locally(sources);
	sources->has_news |= sources->separate && object_is_readable(sources->separate);
}

static bool is_running(struct background *work)
{
	return work && !background_wait(work, 0);
}

bool debug_sources_is_waiting(const struct debug_sources *sources)
{
	return is_running(sources->checksum) || is_running(sources->download) ||
	       is_running(sources->shared_download);
}

bool debug_sources_wait(struct debug_sources *sources, uint64_t until_ns)
{
	retry_if_due(sources);
	collect_checksum(sources, until_ns);
	collect_downloads(sources, until_ns);
	return sources->has_news;
}

bool debug_sources_has_news(struct debug_sources *sources)
{
	bool has_news = debug_sources_wait(sources, 0);

	sources->has_news = false;
	return has_news;
}

struct symbol_note debug_sources_note(const struct debug_sources *sources)
{
	if (sources->search.has_stalled || (sources->separate && object_has_stalled(sources->separate)))
		return (struct symbol_note){
			"needs a file on a mount that does not answer",
			"check its network and FUSE mounts, or give a copy with --debug-dir", false
		};
	if (sources->separate)
		return (struct symbol_note){ 0 };
	if (debug_sources_is_waiting(sources))
		return (struct symbol_note){ "has a debug file that is still being fetched or verified",
					     "later windows will have its names", false };
	if (sources->search.lacks_descriptors)
		return (struct symbol_note){
			"may have a debug file, but ebprof ran out of file descriptors",
			"raise the hard limit with ulimit -Hn, or LimitNOFILE= in a unit", false
		};
	if (sources->search.saw_mismatch)
		return (struct symbol_note){ "has a debug file that comes from another build",
					     "install the debug file of the very version that runs", false };
	return (struct symbol_note){ 0 };
}
