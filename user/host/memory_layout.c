#include "host/memory_layout.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/text.h"
#include "host/kernel.h"
#include "host/kernel_file.h"

enum {
	DEFAULT_ADDRESS_BITS = 48,
#ifdef __aarch64__
	WIDEST_ADDRESS_BITS = 52,
#else
	WIDEST_ADDRESS_BITS = 56,
#endif
};

void memory_layout_add_zones(struct memory_layout *layout, const char *zoneinfo)
{
	uint64_t pages = 0;

	for (const char *line = zoneinfo; *line; line += strcspn(line, "\n")) {
		line += strspn(line, " \n");
		if (text_starts_with(line, "spanned "))
			pages = strtoull(line + strlen("spanned "), NULL, 10);
		if (!text_starts_with(line, "start_pfn:"))
			continue;

		uint64_t first = strtoull(line + strlen("start_pfn:"), NULL, 10);

		VEC_PUSH(&layout->zones, (struct physical_range){ first << layout->page_shift,
								  (first + pages) << layout->page_shift });
	}
}

void memory_layout_read(struct memory_layout *layout)
{
	AUTO_FREE char *zoneinfo = kernel_file_read("/proc/zoneinfo");

	*layout = (struct memory_layout){ .page_shift = __builtin_ctzl(sysconf(_SC_PAGESIZE)),
					  .address_bits = memory_address_bits() };
	memory_layout_add_zones(layout, zoneinfo ?: "");
}

/* The first stack is at the top of the default address space. A wider space is used only on request. */
unsigned int memory_address_bits(void)
{
	void *high = mmap((void *)(1ULL << (WIDEST_ADDRESS_BITS - 1)), 1, PROT_NONE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	bool is_wide = high != MAP_FAILED && (uintptr_t)high >> DEFAULT_ADDRESS_BITS;

	if (high != MAP_FAILED)
		munmap(high, 1);
	return is_wide ? WIDEST_ADDRESS_BITS : 64 - __builtin_clzl(getauxval(AT_RANDOM));
}

bool memory_has_inaccessible_pages(void)
{
	AUTO_FREE char *nodes = kernel_file_read("/sys/devices/system/node/online");
	struct sysinfo system = { 0 };

	sysinfo(&system);
	/* With several nodes, balancing may be turned on during the recording. */
	return system.totalswap || (nodes && strpbrk(nodes, "-,")) ||
	       kernel_sysctl("kernel/numa_balancing", 0);
}
