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

struct code_source *source_new(enum source_kind kind, const char *path)
{
	struct code_source *source = NEW(struct code_source);

	source->kind = kind;
	source->path = xstrndup(path, mapped_path_len(path));
	source->name = strrchr(source->path, '/') ? strrchr(source->path, '/') + 1 : source->path;
	source->search_root_fd = -1;
	return source;
}

static struct object *find_debug_file(void *context)
{
	struct code_source *source = context;
	AUTO_CLOSE int root_fd = atomic_exchange(&source->search_root_fd, -1);
	struct debug_search search = {
		.root_fd = root_fd,
		.path = source->path,
		.debug_dirs = source->settings->debug_dirs,
		.debug_dir_count = source->settings->debug_dir_count,
	};
	struct object_section frames;

	source->debug_object = debug_file_find(source->object, &search);
	if (source->debug_object) {
		/* All that the unwinder wants of it, read now so that the file can be closed. */
		object_section(source->debug_object, ".debug_frame", &frames);
		object_release_file(source->debug_object);
	}
	return source->debug_object;
}

void source_set_object(struct code_source *source, struct object *object,
		       const struct symbol_settings *settings, int root_fd)
{
	const struct object_facts *facts = object_facts(object);

	source->object = object;
	source->settings = settings;
	source->names.symbolizer = symbolizer_new(settings, object, root_fd, source->path);
	if (facts->machine != OWN_MACHINE || !facts->is_64_bit)
		return;
	if (root_fd >= 0)
		source->search_root_fd = fcntl(root_fd, F_DUPFD_CLOEXEC, 0);
	runtime_recognise(object, source->name, &source->interpreter);
	source->unwinder = unwinder_new(object);
	unwinder_offer_debug_file(source->unwinder, find_debug_file, source);
}

struct named_address source_lookup(struct code_source *source, uint64_t elf_addr)
{
	struct source_names *names = &source->names;
	uint64_t known = hashmap_get(&names->by_elf_addr, elf_addr);

	if (known)
		return names->addresses.items[known - 1];

	struct named_address named = { .first = names->frames.len };
	struct symbol_chain chain;

	names->has_guesses |= !object_is_readable(source->object);
	if (symbolizer_lookup(names->symbolizer, elf_addr, &chain)) {
		named.count = chain.count;
		named.function_elf_addr = chain.function_elf_addr;
		for (size_t i = 0; i < chain.count; i++)
			VEC_PUSH(&names->frames, chain.frames[i]);
	} else if (!source->unwinder ||
		   !unwinder_function_start(source->unwinder, elf_addr, &named.function_elf_addr)) {
		named.function_elf_addr = elf_addr;
	}
	VEC_PUSH(&names->addresses, named);
	hashmap_put(&names->by_elf_addr, elf_addr, names->addresses.len);
	return named;
}

static void close_search_root(struct code_source *source)
{
	int root_fd = atomic_exchange(&source->search_root_fd, -1);

	close_indirect(&root_fd);
}

void source_release_files(struct code_source *source)
{
	close_search_root(source);
	if (source->names.jit)
		jit_symbols_release(source->names.jit);
	if (source->names.symbolizer)
		symbolizer_release(source->names.symbolizer);
	if (source->object)
		object_release_file(source->object);
}

void source_adopt_file(struct code_source *source, struct object *twin, int root_fd)
{
	if (source->names.has_guesses) {
		hashmap_free(&source->names.by_elf_addr);
		source->names.addresses.len = source->names.frames.len = 0;
		source->names.has_guesses = false;
	}
	object_adopt_file(source->object, twin);
	symbolizer_set_root(source->names.symbolizer, root_fd, source->path);
	object_free(twin);
	close_indirect(&root_fd);
}

void source_free(struct code_source *source)
{
	struct source_names *names = &source->names;

	close_search_root(source);
	if (names->jit)
		jit_symbols_free(names->jit);
	if (names->symbolizer)
		symbolizer_free(names->symbolizer);
	hashmap_free(&names->by_elf_addr);
	VEC_FREE(&names->addresses);
	VEC_FREE(&names->frames);
	if (source->unwinder)
		unwinder_free(source->unwinder);
	if (source->debug_object)
		object_free(source->debug_object);
	if (source->object)
		object_free(source->object);
	free(source->path);
	free(source);
}
