#include "capture/probes/files.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>

#include "base/deadline.h"
#include "base/hash.h"
#include "capture/probes/attach.h"
#include "object/debug_file.h"
#include "object/elf_symbols.h"

#ifdef __aarch64__
#define OWN_MACHINE EM_AARCH64
#else
#define OWN_MACHINE EM_X86_64
#endif

void probed_files_init(struct probed_files *files, const struct capture_settings *settings,
		       volatile struct probe_control *control)
{
	*files = (struct probed_files){ .settings = settings, .control = control, .secret = hash_secret() };
}

static bool is_heap(const struct probed_files *files)
{
	return files->settings->event.probe == PROBE_HEAP;
}

/* NULL unless the file needs a debug file and has one. */
static struct object *open_debug_file(const struct probed_files *files, uint32_t pid, struct object *object,
				      const struct found_file *found)
{
	const struct probe_request *request = &files->settings->probes;

	/* A library exports its allocator. */
	if (object_section_header(object, ".symtab") || (is_heap(files) && !found->is_program))
		return NULL;

	AUTO_CLOSE int root = request->host->open_root(request->host, pid);
	struct debug_search search = { MAX(root, -1), found->path, request->debug_dirs,
				       request->debug_dir_count, .needed_section = ".symtab" };
	struct object *unchecked = NULL;
	struct object *debug = debug_file_find(object, &search, &unchecked);

	object_free(unchecked);
	return debug;
}

static struct error *find_sites(struct probed_files *files, const struct found_file *found,
				struct object *object, struct object *debug, probe_sites *sites)
{
	const struct event_spec *event = &files->settings->event;
	const struct object_facts *facts = object_facts(object);

	if (!facts->is_64_bit || facts->machine != OWN_MACHINE)
		return error_errno(ENOTSUP, "only this machine's 64-bit code can be probed");
	if (is_heap(files)) {
		files->has_inlined_allocator |=
			sites_of_allocators(object, debug ?: object, sites) && found->is_program;
		return NULL;
	}

	CLEANUP(probe_name_free) struct probe_name name = probe_name_of(event);

	return name.provider ? sites_of_usdt(object, name.provider, name.name, sites)
			     : sites_of_function(object, debug ?: object, name.name, sites);
}

/* Overlayfs shows one file under several device numbers. */
static bool looks_the_same(const struct stat *a, const struct stat *b)
{
	return a->st_ino == b->st_ino && a->st_size == b->st_size && a->st_mtim.tv_sec == b->st_mtim.tv_sec &&
	       a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

/*
 * A target can forge its debug file, and a false site would crash another target that runs the same file. So
 * such sites serve only those whose debug file has the same symbols.
 */
static const struct probed_file *find_studied(const struct probed_files *files, const struct stat *status,
					      uint64_t debug_identity)
{
	VEC_EACH(known, &files->studied)
		if ((*known)->status.st_dev == status->st_dev && looks_the_same(&(*known)->status, status) &&
		    (!(*known)->debug_identity || (*known)->debug_identity == debug_identity))
			return *known;
	return NULL;
}

static void hash_symbol(void *context, const struct elf_symbol *symbol)
{
	uint64_t *hash = context, facts[] = { symbol->elf_addr, symbol->size, symbol->is_function };

	*hash = hash_bytes(symbol->name, strlen(symbol->name), hash_bytes(facts, sizeof(facts), *hash));
}

/* Never 0. */
static uint64_t hash_symbols(const struct probed_files *files, struct object *debug)
{
	uint64_t hash = files->secret;

	elf_symbols_each(debug, hash_symbol, &hash);
	return hash | 1;
}

static bool has_file(const probed_file_list *list, const struct stat *status)
{
	VEC_EACH(attached, list)
		if (looks_the_same(&(*attached)->status, status))
			return true;
	return false;
}

static void keep_studied(struct probed_files *files, struct found_file *found, struct probed_file *file)
{
	file->fd = file->sites.len ? take_fd(&found->fd) : -1;
	VEC_EACH(site, &file->sites)
		if (!site->is_emulated)
			files->control->stepped_sites[site->file_offset % STEPPED_SITE_BITS / 64] |=
				1ULL << site->file_offset % 64;
	VEC_PUSH(&files->studied, file);
}

struct error *probed_files_study(struct probed_files *files, const probed_file_list *attached, uint32_t pid,
				 struct found_file *found, const struct probed_file **studied)
{
	struct stat status = { 0 };
	int code = found->fd < 0 ? -found->fd : deadline_fstat(found->fd, &status);

	if (code)
		return error_errno(code, "cannot read it");
	if (has_file(attached, &status) || (*studied = find_studied(files, &status, 0)))
		return NULL;

	struct object *object = NULL;
	struct error *error = object_open(fcntl(found->fd, F_DUPFD_CLOEXEC, 0), &object);
	struct object *debug = error ? NULL : open_debug_file(files, pid, object, found);
	uint64_t debug_identity = debug ? hash_symbols(files, debug) : 0;

	*studied = find_studied(files, &status, debug_identity);
	if (!*studied) {
		struct probed_file *file = NEW(struct probed_file);

		error = error ?: find_sites(files, found, object, debug, &file->sites);
		if (!error && file->sites.len)
			error = attach_check_file(found->fd);
		if (error)
			VEC_FREE(&file->sites);
		file->status = status;
		file->debug_identity = file->sites.len ? debug_identity : 0;
		keep_studied(files, found, file);
		*studied = file;
	}
	object_free(debug);
	object_free(object);
	return error;
}

void probed_files_free(struct probed_files *files)
{
	VEC_EACH(file, &files->studied) {
		deadline_close(&(*file)->fd);
		VEC_FREE(&(*file)->sites);
		free(*file);
	}
	VEC_FREE(&files->studied);
}
