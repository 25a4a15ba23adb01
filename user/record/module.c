#include "record/module.h"

#include <elf.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <unistd.h>

#include "memory/budget.h"
#include "object/debug_file.h"
#include "runtimes/lookup.h"
#include "symbols/debug_package.h"

#ifdef __aarch64__
#define OWN_MACHINE EM_AARCH64
#else
#define OWN_MACHINE EM_X86_64
#endif

struct module *module_new(enum module_kind kind, const char *path)
{
	struct module *module = NEW(struct module);

	module->kind = kind;
	module->path = xstrndup(path, mapped_path_len(path));
	module->name = basename(module->path);
	module->debug.root_fd = -1;
	return module;
}

static struct object *find_debug_file(void *context)
{
	struct module *module = context;
	AUTO_CLOSE int root_fd = atomic_exchange(&module->debug.root_fd, -1);
	struct debug_search search = {
		.root_fd = root_fd,
		.path = module->path,
		.debug_dirs = module->debug.settings->debug_dirs,
		.debug_dir_count = module->debug.settings->debug_dir_count,
		.needed_section = ".debug_frame",
	};
	struct object_section frames;
	struct object *unchecked;

	module->debug.has_searched = true;
	module->debug.found = debug_file_find(module->object, &search, &unchecked);
	/* Samples would have to wait for the checksum, so the rules come from the machine code instead. */
	if (unchecked) {
		object_free(unchecked);
		object_free(TAKE(module->debug.found));
	}
	if (module->debug.found) {
		/* All that the unwinder wants of it, read now so that the file can be closed. */
		object_section(module->debug.found, ".debug_frame", &frames);
		object_release_file(module->debug.found);
	}
	return module->debug.found;
}

/* An unwinder reads its rules whole. Going without one cuts stacks, so only a very large one is refused. */
static bool unwinder_fits(struct object *object, struct memory_budget *memory)
{
	uint64_t bytes = object_unread_size(object, ".eh_frame") + object_unread_size(object, ".gopclntab");

	return !memory || bytes <= memory->limit / 8 ||
	       memory_budget_claim(memory, MEMORY_STACKS, bytes + bytes / 4);
}

void module_set_object(struct module *module, struct object *object, const struct symbol_settings *settings,
		       int root_fd)
{
	const struct object_facts *facts = object_facts(object);

	module->object = object;
	module->package.build_id = xstrdup(facts->build_id);
	module->debug.settings = settings;
	module->names.symbolizer = symbolizer_new(settings, object, root_fd, module->path);
	if (facts->machine != OWN_MACHINE || !facts->is_64_bit)
		return;
	if (root_fd >= 0)
		module->debug.root_fd = fcntl(root_fd, F_DUPFD_CLOEXEC, 0);
	runtime_recognise(object, module->name, &module->runtime_file);
	module->is_too_large = !unwinder_fits(object, settings->memory);
	if (module->is_too_large)
		return;
	module->unwinder = unwinder_new(object);
	unwinder_offer_embedded(module->unwinder, module->runtime_file.embedded);
	unwinder_offer_debug_file(module->unwinder, find_debug_file, module);
}

void module_unload_unwinder(struct module *module)
{
	/* The search for a debug file can be made only once. */
	if (module->debug.found)
		return;
	object_free_large_sections(module->object);
	if (!module->unwinder)
		return;
	unwinder_free(module->unwinder);
	module->unwinder = unwinder_new(module->object);
	unwinder_offer_embedded(module->unwinder, module->runtime_file.embedded);
	if (!module->debug.has_searched)
		unwinder_offer_debug_file(module->unwinder, find_debug_file, module);
}

struct symbol_note module_problem(const struct module *module)
{
	static const struct {
		const char *problem, *fix;
	} notes[FILE_PROBLEM_COUNT] = {
		[FILE_DELETED] = { "was deleted or unmounted before ebprof could open it",
				   "keep it in place for a second after its process exits" },
		[FILE_REPLACED] = { "was replaced by another file before ebprof could open it",
				    "keep it in place for a second after its process exits" },
		[FILE_NO_CAPABILITY] = { "can only be opened through /proc/PID/map_files",
					 "give ebprof CAP_CHECKPOINT_RESTORE" },
		[FILE_NO_PERMISSION] = { "could not be opened: permission denied",
					 "check ebprof's capabilities with ebprof doctor, and any SELinux or AppArmor policy" },
		[FILE_ONLY_FOR_USER] = { "can only be read by its own user, as on a FUSE mount",
					 "give ebprof CAP_SETUID and CAP_SETGID" },
		[FILE_NONE] = { "is code that the kernel supplies, and has no file", NULL },
		[FILE_DAMAGED] = { "is not a valid ELF file", "check whether it was truncated" },
		[FILE_CHANGED] = { "was written just before or after it ran, so its names may be another version's",
				   "leave it unchanged from 100 ms before it runs until a second after" },
		[FILE_READ_ERROR] = { "could not be read: input/output error",
				      "check its disk or its mount" },
		[FILE_NO_DESCRIPTORS] = { "could not be opened: ebprof ran out of file descriptors",
					  "raise the hard limit with ulimit -Hn, or LimitNOFILE= in a unit" },
		[FILE_STALLED] = { "is on a mount that does not answer",
				   "check its network and FUSE mounts" },
	};
	enum file_problem problem =
		module->object ? file_problem_of(object_fault(module->object)) : module->problem;
	struct symbol_note note = { notes[problem].problem, notes[problem].fix, problem != FILE_OK };

	if (problem >= FILE_NO_CAPABILITY && problem <= FILE_ONLY_FOR_USER && geteuid())
		note.fix = "run ebprof with sudo";
	return note;
}

static int root_of(const struct module *module)
{
	return module->names.symbolizer ? symbolizer_root_fd(module->names.symbolizer) : -1;
}

void module_find_package(struct module *module, size_t *max_lists)
{
	struct module_package *package = &module->package;

	if (package->has_searched || !package->build_id)
		return;
	package->advice = debug_package_advice(root_of(module), module->path, package->build_id, max_lists);
	package->has_searched = package->advice || *max_lists;
}

void module_find_package_early(struct module *module, size_t *max_lists)
{
	if (root_of(module) >= 0 && !object_section_header(module->object, ".symtab"))
		module_find_package(module, max_lists);
}

static void close_search_root(struct module *module)
{
	int root_fd = atomic_exchange(&module->debug.root_fd, -1);

	close_indirect(&root_fd);
}

void module_release_files(struct module *module)
{
	close_search_root(module);
	module_names_release_files(&module->names);
	if (module->unwinder)
		unwinder_read_ahead(module->unwinder);
	if (module->object)
		object_release_file(module->object);
}

void module_adopt_file(struct module *module, struct object *reopened, int root_fd)
{
	object_adopt_file(module->object, reopened);
	module->pending_adoptions--;
	module_names_reopen(&module->names, root_fd, module->path);
	object_free(reopened);
	close_indirect(&root_fd);
}

void module_free_contents(struct module *module)
{
	close_search_root(module);
	module_names_free(&module->names);
	if (module->object)
		module->problem = file_problem_of(object_fault(module->object));
	unwinder_free(TAKE(module->unwinder));
	object_free(TAKE(module->debug.found));
	object_free(TAKE(module->object));
	module->runtime_file.embedded = (struct embedded_code){ 0 };
	free(TAKE(module->runtime_file.facts));
}

void module_free(struct module *module)
{
	module_free_contents(module);
	free(module->package.build_id);
	free(module->package.advice);
	free(module->path);
	free(module);
}
