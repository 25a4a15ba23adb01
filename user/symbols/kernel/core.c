#include "symbols/kernel/core.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/text.h"
#include "symbols/fields.h"

/* Some kernels list their per-CPU variables first. */
#define HEAD_SIZE (64u << 10)
#define MAX_CORE (256u << 20)

static uint64_t find_text_start(const char *root)
{
	AUTO_FREE char *path = xasprintf("%s/proc/kallsyms", root);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	AUTO_FREE char *head = xmalloc(HEAD_SIZE);
	struct cursor unread = cursor_over(head, 0);
	struct cursor line;

	for (ssize_t size = 0, got; fd >= 0 && (got = read(fd, head + size, HEAD_SIZE - size)) > 0;
	     size += got) {
		for (unread.end += got; field_next_line(&unread, &line);) {
			uint64_t runtime_addr = 0;
			bool has_addr = field_parse_hex(field_next_word(&line), &runtime_addr);

			field_next_word(&line);

			struct cursor name = field_next_word(&line);

			if (has_addr && (field_equals(name, "_text") || field_equals(name, "_stext")))
				return runtime_addr;
		}
	}
	return 0;
}

uint64_t kernel_core_text_start(struct kernel_core *core)
{
	if (core->describe && !core->has_looked)
		core->text_start = find_text_start(core->root);
	core->has_looked = true;
	return core->text_start;
}

/* A program's name has its tag. */
static bool is_bpf_program(const char *name)
{
	return text_starts_with(name, "bpf_prog_") &&
	       strspn(name + strlen("bpf_prog_"), "0123456789abcdef") == 16;
}

static const char *keep(struct kernel_core *core, const char *text, size_t len)
{
	return interner_text(&core->names, interner_add_bytes(&core->names, text, len));
}

static struct kernel_symbol parse_description(struct kernel_core *core, uint64_t runtime_addr,
					      const char *text)
{
	const char *offset = strstr(text, "+0x"), *module = strchr(text, '[');
	struct kernel_symbol symbol = { .module = "" };
	char *size;

	if (!offset || text_starts_with(text, "__pfx_"))
		return symbol;
	symbol.name = keep(core, text, offset - text);
	symbol.runtime_addr = runtime_addr - strtoul(offset + 1, &size, 16);
	symbol.size = *size == '/' ? strtoul(size + 1, NULL, 16) : 0;
	/*
	 * The kernel gives BPF programs and trampolines no module. On arm64 they may lie close to the core.
	 */
	if (module)
		symbol.module = keep(core, module + 1, strcspn(module + 1, " ]"));
	else if (runtime_addr - core->text_start >= MAX_CORE || is_bpf_program(symbol.name))
		symbol.module = "bpf";
	return symbol;
}

bool kernel_core_lookup(struct kernel_core *core, uint64_t runtime_addr, struct kernel_symbol *symbol)
{
	if (!kernel_core_text_start(core))
		return false;

	uint64_t position = hashmap_get(&core->by_addr, runtime_addr);

	if (position) {
		*symbol = core->answers.items[position - 1];
		return true;
	}

	const char *text = core->describe(core->context, runtime_addr);

	if (!text)
		return false;
	*symbol = parse_description(core, runtime_addr, text);
	/* Another BPF program may take a program's address, or one that has no name now. */
	if (symbol->name && strcmp(symbol->module, "bpf") != 0) {
		VEC_PUSH(&core->answers, *symbol);
		hashmap_put(&core->by_addr, runtime_addr, core->answers.len);
	}
	return true;
}

void kernel_core_forget(struct kernel_core *core)
{
	hashmap_free(&core->by_addr);
	VEC_FREE(&core->answers);
}

void kernel_core_free(struct kernel_core *core)
{
	kernel_core_forget(core);
	interner_free(&core->names);
}
