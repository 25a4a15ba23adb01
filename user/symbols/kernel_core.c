#include "symbols/kernel_core.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#include "base/text.h"
#include "symbols/fields.h"

/* Some kernels list their per-CPU variables first. */
#define HEAD_SIZE (64u << 10)
#define LARGEST_CORE (256u << 20)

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

static uint64_t ask(struct kernel_core *core, uint64_t runtime_addr)
{
	const char *text = core->describe(core->context, runtime_addr);
	const char *offset = text && !strchr(text, '[') ? strstr(text, "+0x") : NULL;

	/* A BPF program's name has its tag, and no module. */
	if (!offset || !fnmatch("bpf_prog_????????????????[_+]*", text, 0))
		return 0;
	return pack_pair(interner_add_bytes(&core->names, text, offset - text) + 1,
			 strtoul(offset + 1, NULL, 16));
}

bool kernel_core_lookup(struct kernel_core *core, uint64_t runtime_addr, const char **name, uint64_t *start)
{
	if (!kernel_core_text_start(core) || runtime_addr - core->text_start >= LARGEST_CORE)
		return false;

	uint64_t known = hashmap_get(&core->by_addr, runtime_addr) ?: ask(core, runtime_addr);

	if (!known)
		return false;
	hashmap_put(&core->by_addr, runtime_addr, known);
	*name = interner_text(&core->names, (known >> 32) - 1);
	*start = runtime_addr - (uint32_t)known;
	if (text_starts_with(*name, "__pfx_"))
		*name = NULL;
	return true;
}

void kernel_core_free(struct kernel_core *core)
{
	hashmap_free(&core->by_addr);
	interner_free(&core->names);
}
