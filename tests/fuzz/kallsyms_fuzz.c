/* Any bytes as the kernel's lists of symbols and modules, and as its notes. */
#include "symbols/kernel/kernel.h"
#include "tests/unit/fake_root.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const paths[] = { "/proc/kallsyms", "/proc/modules", "/sys/kernel/notes" };
	CLEANUP(fake_root_free) char *root = fake_root_new();
	AUTO_FREE char *text = xstrndup((const char *)data, size);
	struct kernel_symbols *symbols = kernel_symbols_new(root);
	struct kernel_symbol symbol;

	for (size_t i = 0; i < ARRAY_LEN(paths); i++)
		fake_root_write(root, paths[i], "%s", text);
	kernel_symbols_build_id(symbols);
	uint64_t runtime_addr = kernel_symbols_text_start(symbols) + size;

	if (kernel_symbols_lookup(symbols, runtime_addr, &symbol) && symbol.runtime_addr > runtime_addr)
		abort();
	fake_root_write(root, "/proc/modules", "another\n");
	kernel_symbols_lookup(symbols, UINT64_MAX, &symbol);
	kernel_symbols_free(symbols);
	return 0;
}
