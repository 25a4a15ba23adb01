#include "capture/bpf/resident.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <unistd.h>

#define MAX_FOLLOWED_PAGES 131072
#define ENTRY_BYTES 88

/* In the order of attaching: no page is followed before its end can be seen. */
static const struct {
	const char *program;
	const char *tracepoint;
	bool is_optional; /* these need CONFIG_MIGRATION; mm_migrate_pages_start also needs Linux 5.13 */
} all_hooks[RESIDENT_HOOKS] = {
	{ "on_migrated", "mm_migrate_pages", true },
	{ "on_migration", "mm_migrate_pages_start", true },
	{ "on_page_free", "mm_page_free", false },
	{ "on_page_cached", "mm_filemap_add_to_page_cache", false },
	{ "on_page_alloc", "mm_page_alloc", false },
};

uint64_t resident_configure(struct bpf_object *object, struct bpf_config *config, uint64_t max_bytes)
{
	struct bpf_map *pages = bpf_object__find_map_by_name(object, "resident_pages");
	bool is_wanted = config->resident_group_bytes;

	for (size_t i = 0; i < RESIDENT_HOOKS; i++)
		bpf_program__set_autoload(bpf_object__find_program_by_name(object, all_hooks[i].program),
					  is_wanted);
	bpf_map__set_autocreate(pages, is_wanted);
	bpf_map__set_autocreate(bpf_object__find_map_by_name(object, "migrations"), is_wanted);
	if (!is_wanted)
		return 0;
	config->resident_group_bits = __builtin_ctzll(config->resident_group_bytes / sysconf(_SC_PAGESIZE));

	uint64_t entries =
		MIN((sysconf(_SC_PHYS_PAGES) >> config->resident_group_bits) + 1, MAX_FOLLOWED_PAGES);

	if (max_bytes)
		entries = MIN(entries, max_bytes / ENTRY_BYTES + 1);
	bpf_map__set_max_entries(pages, entries);
	return entries * ENTRY_BYTES;
}

struct error *resident_attach(struct resident_hooks *hooks, const struct bpf_object *object)
{
	for (; hooks->count < RESIDENT_HOOKS; hooks->count++) {
		const char *tracepoint = all_hooks[hooks->count].tracepoint;
		int fd = bpf_raw_tracepoint_open(tracepoint,
						 bpf_program__fd(bpf_object__find_program_by_name(
							 object, all_hooks[hooks->count].program)));

		if (fd < 0 && !all_hooks[hooks->count].is_optional)
			return error_hint(
				error_errno(-fd, "--rss: cannot attach to the tracepoint %s", tracepoint),
				"-e page-faults shows who touches new pages, also those that are freed again");
		hooks->fds[hooks->count] = fd;
	}
	return NULL;
}

void resident_detach(struct resident_hooks *hooks)
{
	while (hooks->count)
		close_indirect(&hooks->fds[--hooks->count]);
}
