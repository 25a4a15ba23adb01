#include "capture/bpf/page_table_layout.h"

#include <sys/mman.h>
#include <sys/random.h>

static bool read_kernel_word(void *context, __u64 address, __u64 *word)
{
	const struct kernel_reader *kernel = context;

	return kernel->read(kernel->context, address, word, sizeof(*word));
}

#include "include/page_tables.h"

#define BIT(number) (1ULL << (number))

/* The smallest of any architecture and page size. */
#define DIRECT_MAP_ALIGNMENT BIT(29)

enum {
	X86_HUGE_PAGE_BIT = 7,
	X86_PROT_NONE_BIT = 8,
	X86_MOST_PHYSICAL_BITS = 52,
	X86_FEWEST_PHYSICAL_BITS = 40,
	ARM64_TABLE_BIT = 1,
	ARM64_PHYSICAL_BITS = 48, /* any further bits are elsewhere in an entry */
};

static bool leads_to(const struct page_table_layout *layout, struct kernel_reader *kernel,
		     const struct known_word *known)
{
	struct page_lookup found;
	__u64 value;

	return look_up_page(layout, kernel, known->root, known->user_addr, &found) == PAGE_IN_MEMORY &&
	       !(found.entry & ENTRY_VALID) && read_kernel_word(kernel, found.kernel_addr, &value) &&
	       value == known->value;
}

static bool complete_x86_64(struct page_table_layout *layout, struct kernel_reader *kernel,
			    const struct known_word *known)
{
	layout->table_mask = BIT(X86_HUGE_PAGE_BIT);
	layout->inaccessible_bit = BIT(X86_PROT_NONE_BIT);
	layout->inverted_bits = ~0ULL; /* against the L1TF attack */
	layout->not_swap_bits = BIT(63);
	/* Memory encryption (SME, SEV, TDX) takes one of the top bits of the address. No memory lies above
	 * it. */
	for (int bits = X86_MOST_PHYSICAL_BITS; bits >= X86_FEWEST_PHYSICAL_BITS; bits--) {
		layout->physical_mask = BIT(bits) - BIT(layout->page_shift);
		if (layout->physical_end <= BIT(bits) && leads_to(layout, kernel, known))
			return true;
	}
	return false;
}

static bool complete_arm64(struct page_table_layout *layout, struct kernel_reader *kernel,
			   const struct known_word *known)
{
	/* The older comes first, because its inaccessible entries have the newer one's bit too. */
	static const struct {
		uint64_t inaccessible_bit;
		uint64_t not_swap_bits;
	} encodings[] = {
		{ BIT(58), BIT(6) | BIT(7) }, /* PTE_PROT_NONE, until Linux 6.9 */
		{ BIT(11), BIT(10) },         /* PTE_PRESENT_INVALID */
	};

	layout->table_mask = layout->table_value = BIT(ARM64_TABLE_BIT);
	layout->physical_mask = BIT(ARM64_PHYSICAL_BITS) - BIT(layout->page_shift);
	for (size_t i = 0; i < ARRAY_LEN(encodings); i++) {
		layout->inaccessible_bit = encodings[i].inaccessible_bit;
		layout->not_swap_bits = encodings[i].not_swap_bits;
		if (layout->physical_end <= BIT(ARM64_PHYSICAL_BITS) && leads_to(layout, kernel, known))
			return true;
	}
	return false;
}

static bool is_in_zone(const struct memory_layout *memory, uint64_t physical)
{
	VEC_EACH(zone, &memory->zones)
		if (physical >= zone->start && physical < zone->end)
			return true;
	return false;
}

/*
 * The top table is in the direct map, so each place that it may have in physical memory gives one candidate.
 * They are tried from the lowest up: a wrong one then never reaches the devices that are mapped further up.
 */
bool page_table_layout_search(enum page_table_format format, const struct memory_layout *memory,
			      struct kernel_reader *kernel, const struct known_word *known,
			      struct page_table_layout *layout)
{
	unsigned int index_bits = memory->page_shift - 3;
	struct page_table_layout tried = {
		.page_shift = memory->page_shift,
		.address_bits = memory->address_bits,
		.levels = (memory->address_bits - memory->page_shift + index_bits - 1) / index_bits,
	};

	*layout = (struct page_table_layout){ 0 };
	VEC_EACH(zone, &memory->zones)
		tried.physical_end = MAX(tried.physical_end, zone->end);
	for (uint64_t steps = tried.physical_end / DIRECT_MAP_ALIGNMENT + 1; steps--;) {
		uint64_t root_physical = steps * DIRECT_MAP_ALIGNMENT + known->root % DIRECT_MAP_ALIGNMENT;
		__u64 word;

		tried.direct_map = known->root - root_physical;
		/* x86-64 always maps physical address 0, and nothing below it. Testing that first avoids
		 * reading arbitrary pages, which can be fatal in a confidential guest. */
		if (!is_in_zone(memory, root_physical) ||
		    (format == PAGE_TABLES_X86_64 && !read_kernel_word(kernel, tried.direct_map, &word)))
			continue;
		if ((format == PAGE_TABLES_X86_64 ? complete_x86_64 : complete_arm64)(&tried, kernel,
										      known)) {
			*layout = tried;
			return true;
		}
		if (format == PAGE_TABLES_X86_64)
			break;
	}
	return false;
}

bool page_table_layout_find(struct kernel_reader *kernel, uint64_t root, struct page_table_layout *layout)
{
#ifdef __aarch64__
	const enum page_table_format format = PAGE_TABLES_ARM64;
#else
	const enum page_table_format format = PAGE_TABLES_X86_64;
#endif
	uint64_t *word =
		mmap(NULL, sizeof(*word), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct known_word known = { .root = root, .user_addr = (uintptr_t)word };
	struct memory_layout memory;

	if (word == MAP_FAILED)
		return false;
	memory_layout_read(&memory);

	/* A vendor's kernel may have newer BPF and still lack the first flag, which came with Linux 5.6. */
	bool has_value = getrandom(&known.value, sizeof(known.value), GRND_INSECURE) > 0 ||
			 getrandom(&known.value, sizeof(known.value), GRND_NONBLOCK) > 0;

	*word = known.value;

	bool is_found = has_value && !mprotect(word, sizeof(*word), PROT_NONE) &&
			page_table_layout_search(format, &memory, kernel, &known, layout);

	munmap(word, sizeof(*word));
	VEC_FREE(&memory.zones);
	return is_found;
}
