#include "symbols/debug_sources.h"

#include <fcntl.h>

#include "symbols/debuginfod.h"

void debug_sources_init(struct debug_sources *sources, const struct symbol_settings *settings,
			struct object *object)
{
	*sources = (struct debug_sources){
		.settings = settings,
		.object = object,
		.search = { .root_fd = -1,
			    .debug_dirs = settings->debug_dirs,
			    .debug_dir_count = settings->debug_dir_count },
	};
}

void debug_sources_free(struct debug_sources *sources)
{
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

void debug_sources_release(struct debug_sources *sources)
{
	close_indirect(&sources->search.root_fd);
	sources->search.is_host_only = true;
	if (sources->separate && !sources->is_from_server) {
		object_release_file(sources->separate);
		sources->has_searched = false;
	}
}

static void search_locally(struct debug_sources *sources)
{
	struct object *found = debug_file_find(sources->object, &sources->search);

	if (!sources->separate) {
		sources->separate = found;
		return;
	}
	if (found && object_facts(found)->identity == object_facts(sources->separate)->identity)
		object_adopt_file(sources->separate, found);
	object_free(found);
}

struct object *debug_sources_separate(struct debug_sources *sources, bool may_ask_server)
{
	struct debuginfod *server = sources->settings->debuginfod;

	if (!sources->has_searched && (!sources->separate || !object_is_readable(sources->separate)))
		search_locally(sources);
	sources->has_searched = true;
	if (!sources->separate && server && may_ask_server && !sources->has_asked_server) {
		sources->has_asked_server = true;
		sources->separate = debuginfod_fetch(server, object_facts(sources->object)->build_id,
						     sources->search.path);
		sources->is_from_server = sources->separate;
	}
	return sources->separate;
}

struct object *debug_sources_find_shared(struct debug_sources *sources, struct object *debug)
{
	struct object *shared = debug_file_find_shared(debug, &sources->search);
	AUTO_FREE char *id = debug_file_shared_id(debug);

	if (!shared && id && sources->settings->debuginfod)
		shared = debuginfod_fetch(sources->settings->debuginfod, id, sources->search.path);
	return shared;
}
