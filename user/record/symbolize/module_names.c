#include "record/symbolize/module_names.h"

#include "base/search.h"

static void free_answers(struct module_names *names)
{
	hashmap_free(&names->by_elf_addr);
	hashmap_free(&names->deferred);
	VEC_FREE(&names->addresses);
	VEC_FREE(&names->frames);
	names->has_guesses = names->lacks_dwarf = false;
}

struct named_address module_names_lookup(struct module_names *names, struct object *object,
					 struct unwinder *unwinder, uint64_t elf_addr)
{
	uint64_t known = hashmap_get(&names->by_elf_addr, elf_addr);

	if (symbolizer_has_news(names->symbolizer))
		free_answers(names);
	else if (known)
		return names->addresses.items[known - 1];

	struct named_address named = { .first = names->frames.len };
	struct symbol_chain chain;
	bool is_named = symbolizer_lookup(names->symbolizer, elf_addr, &chain);

	names->lookups++;
	names->has_guesses |= !object_is_readable(object);
	names->lacks_dwarf |= chain.lacks_dwarf;
	if (is_named) {
		named.count = chain.count;
		named.function_elf_addr = chain.function_elf_addr;
		named.function_size = chain.function_size;
		for (size_t i = 0; i < chain.count; i++)
			VEC_PUSH(&names->frames, chain.frames[i]);
	} else if (!unwinder || !unwinder_function_start(unwinder, elf_addr, &named.function_elf_addr)) {
		named.function_elf_addr = elf_addr;
	}
	if (!is_named && chain.lacks_symbols) {
		hashmap_put(&names->deferred, elf_addr, true);
		return named;
	}
	if (is_named || object_is_readable(object))
		hashmap_remove(&names->deferred, elf_addr);
	VEC_PUSH(&names->addresses, named);
	hashmap_put(&names->by_elf_addr, elf_addr, names->addresses.len);
	return named;
}

void module_names_retry(struct module_names *names, struct object *object, struct unwinder *unwinder)
{
	elf_addr_list elf_addrs = { 0 };

	if (!names->deferred.len)
		return;
	HASHMAP_EACH(entry, &names->deferred)
		VEC_PUSH(&elf_addrs, entry->key);
	VEC_SORT(&elf_addrs, compare_addresses);
	symbolizer_narrow(names->symbolizer, &elf_addrs);
	VEC_EACH(elf_addr, &elf_addrs)
		module_names_lookup(names, object, unwinder, *elf_addr);
	symbolizer_narrow(names->symbolizer, NULL);
	VEC_FREE(&elf_addrs);
}

bool module_names_is_waiting(struct module_names *names)
{
	if (pthread_mutex_trylock(&names->lock))
		return true;

	bool is_waiting = names->symbolizer && symbolizer_is_waiting(names->symbolizer);

	pthread_mutex_unlock(&names->lock);
	return is_waiting;
}

static bool find_note(const struct module_names *names, const char *program, struct symbol_note *note)
{
	if (names->symbolizer)
		*note = symbolizer_note(names->symbolizer);
	else if (names->jit)
		*note = jit_symbols_note(names->jit, program);
	else if (names->has_retired_note)
		*note = names->retired_note;
	return names->symbolizer || names->jit || names->has_retired_note;
}

bool module_names_note(struct module_names *names, const char *program, struct symbol_note *note)
{
	pthread_mutex_lock(&names->lock);
	bool has_note = find_note(names, program, note);

	pthread_mutex_unlock(&names->lock);
	return has_note;
}

void module_names_forget(struct module_names *names)
{
	free_answers(names);
	symbolizer_reset(names->symbolizer);
}

void module_names_retire(struct module_names *names, const char *program)
{
	names->has_retired_note = find_note(names, program, &names->retired_note);
	module_names_free(names);
}

void module_names_release_files(struct module_names *names)
{
	if (names->jit)
		jit_symbols_release(names->jit);
	if (names->symbolizer)
		symbolizer_release(names->symbolizer);
}

void module_names_reopen(struct module_names *names, int root_fd, const char *path)
{
	if (names->has_guesses)
		free_answers(names);
	symbolizer_set_root(names->symbolizer, root_fd, path);
}

void module_names_free(struct module_names *names)
{
	jit_symbols_free(TAKE(names->jit));
	symbolizer_free(TAKE(names->symbolizer));
	free_answers(names);
}
