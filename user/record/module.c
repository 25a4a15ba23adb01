#include "record/module.h"

#include <elf.h>
#include <fcntl.h>
#include <stdatomic.h>

#include "object/debug_file.h"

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
	module->name = strrchr(module->path, '/') ? strrchr(module->path, '/') + 1 : module->path;
	module->search_root_fd = -1;
	return module;
}

static struct object *find_debug_file(void *context)
{
	struct module *module = context;
	AUTO_CLOSE int root_fd = atomic_exchange(&module->search_root_fd, -1);
	struct debug_search search = {
		.root_fd = root_fd,
		.path = module->path,
		.debug_dirs = module->settings->debug_dirs,
		.debug_dir_count = module->settings->debug_dir_count,
	};
	struct object_section frames;

	module->debug_object = debug_file_find(module->object, &search);
	if (module->debug_object) {
		/* All that the unwinder wants of it, read now so that the file can be closed. */
		object_section(module->debug_object, ".debug_frame", &frames);
		object_release_file(module->debug_object);
	}
	return module->debug_object;
}

void module_set_object(struct module *module, struct object *object, const struct symbol_settings *settings,
		       int root_fd)
{
	const struct object_facts *facts = object_facts(object);

	module->object = object;
	module->settings = settings;
	module->names.symbolizer = symbolizer_new(settings, object, root_fd, module->path);
	if (facts->machine != OWN_MACHINE || !facts->is_64_bit)
		return;
	if (root_fd >= 0)
		module->search_root_fd = fcntl(root_fd, F_DUPFD_CLOEXEC, 0);
	runtime_recognise(object, module->name, &module->interpreter);
	module->unwinder = unwinder_new(object);
	unwinder_offer_debug_file(module->unwinder, find_debug_file, module);
}

struct named_address module_lookup(struct module *module, uint64_t elf_addr)
{
	struct module_names *names = &module->names;
	uint64_t known = hashmap_get(&names->by_elf_addr, elf_addr);

	if (known)
		return names->addresses.items[known - 1];

	struct named_address named = { .first = names->frames.len };
	struct symbol_chain chain;

	names->has_guesses |= !object_is_readable(module->object);
	if (symbolizer_lookup(names->symbolizer, elf_addr, &chain)) {
		named.count = chain.count;
		named.function_elf_addr = chain.function_elf_addr;
		for (size_t i = 0; i < chain.count; i++)
			VEC_PUSH(&names->frames, chain.frames[i]);
	} else if (!module->unwinder ||
		   !unwinder_function_start(module->unwinder, elf_addr, &named.function_elf_addr)) {
		named.function_elf_addr = elf_addr;
	}
	VEC_PUSH(&names->addresses, named);
	hashmap_put(&names->by_elf_addr, elf_addr, names->addresses.len);
	return named;
}

static void close_search_root(struct module *module)
{
	int root_fd = atomic_exchange(&module->search_root_fd, -1);

	close_indirect(&root_fd);
}

void module_release_files(struct module *module)
{
	close_search_root(module);
	if (module->names.jit)
		jit_symbols_release(module->names.jit);
	if (module->names.symbolizer)
		symbolizer_release(module->names.symbolizer);
	if (module->object)
		object_release_file(module->object);
}

void module_adopt_file(struct module *module, struct object *reopened, int root_fd)
{
	if (module->names.has_guesses) {
		hashmap_free(&module->names.by_elf_addr);
		module->names.addresses.len = module->names.frames.len = 0;
		module->names.has_guesses = false;
	}
	object_adopt_file(module->object, reopened);
	symbolizer_set_root(module->names.symbolizer, root_fd, module->path);
	object_free(reopened);
	close_indirect(&root_fd);
}

void module_free(struct module *module)
{
	struct module_names *names = &module->names;

	close_search_root(module);
	if (names->jit)
		jit_symbols_free(names->jit);
	if (names->symbolizer)
		symbolizer_free(names->symbolizer);
	hashmap_free(&names->by_elf_addr);
	VEC_FREE(&names->addresses);
	VEC_FREE(&names->frames);
	if (module->unwinder)
		unwinder_free(module->unwinder);
	if (module->debug_object)
		object_free(module->debug_object);
	if (module->object)
		object_free(module->object);
	free(module->path);
	free(module);
}
