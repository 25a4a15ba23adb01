#include "symbols/kernel/core.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#include "base/text.h"
#include "symbols/fields.h"

/* Some kernels list their per-CPU variables first. */
#define HEAD_SIZE (64u << 10)
#define MAX_CORE (256u << 20)

static uint64_t find_text_start(void)
{
	AUTO_CLOSE int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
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
		core->text_start = find_text_start();
	core->has_looked = true;
	return core->text_start;
}

/* False for an address in a module: those are named from kallsyms, which implies their sizes. */
static bool ask_kernel(struct kernel_core *core, uint64_t runtime_addr, struct kernel_symbol *symbol)
{
	const char *text = core->describe(core->context, runtime_addr);
	const char *offset = text && !strchr(text, '[') ? strstr(text, "+0x") : NULL;

	if (!offset)
		return false;

	/* A BPF program's name has its tag, and no module. */
	bool is_bpf = !fnmatch("bpf_prog_????????????????[_+]*", text, 0) &&
		      strspn(text + strlen("bpf_prog_"), "0123456789abcdef") == 16;

	if (!is_bpf && runtime_addr - core->text_start >= MAX_CORE)
		return false;

	const char *name = interner_text(&core->names, interner_add_bytes(&core->names, text, offset - text));
	char *size;

	*symbol = (struct kernel_symbol){ .name = text_starts_with(name, "__pfx_") ? NULL : name,
					  .module = is_bpf ? "bpf" : "",
					  .runtime_addr = runtime_addr - strtoul(offset + 1, &size, 16) };
	symbol->size = *size == '/' ? strtoul(size + 1, NULL, 16) : 0;
	return true;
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
	if (!ask_kernel(core, runtime_addr, symbol))
		return false;
	/* A BPF program is not cached, because another may take its address. */
	if (!*symbol->module) {
		VEC_PUSH(&core->answers, *symbol);
		hashmap_put(&core->by_addr, runtime_addr, core->answers.len);
	}
	return true;
}

void kernel_core_free(struct kernel_core *core)
{
	hashmap_free(&core->by_addr);
	VEC_FREE(&core->answers);
	interner_free(&core->names);
}
