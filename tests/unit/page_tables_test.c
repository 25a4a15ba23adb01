/* Finding and walking page tables, on simulated machines that the guests cannot be. The entries are encoded
 * as in the kernel's arch/{x86,arm64}/include/asm/pgtable*.h. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "capture/bpf/page_table_layout.h"

#define BIT(number) (1ULL << (number))
#define GB BIT(30)
#define SECRET 0x1badc0de5eed1234ULL
#define HUGE_PAGE_AT (BIT(36) + 2 * GB)

struct machine {
	enum page_table_format format;
	unsigned int page_shift, address_bits, levels;
	uint64_t direct_map;
	uint64_t encryption_bit; /* set in every entry, and never inverted */
	uint64_t unused_bit;     /* the same, but clear */
	bool is_old_arm64;

	struct {
		uint64_t physical, value;
	} words[64];
	size_t word_count;
	uint64_t root, next_page;
	size_t stray_reads; /* of memory that is not ours */
};

/* Two nodes, with a hole between them. */
static struct physical_range zones[] = { { 4096, 3 * GB }, { BIT(36), BIT(36) + 8 * GB } };

static uint64_t *word_at(struct machine *machine, uint64_t physical)
{
	for (size_t i = 0; i < machine->word_count; i++)
		if (machine->words[i].physical == physical)
			return &machine->words[i].value;
	assert_true(machine->word_count < ARRAY_LEN(machine->words));
	machine->words[machine->word_count].physical = physical;
	return &machine->words[machine->word_count++].value;
}

static bool read_kernel_word(void *context, __u64 address, __u64 *word)
{
	struct machine *machine = context;
	uint64_t physical = address - machine->direct_map;

	assert_true(address < machine->direct_map + zones[1].end);
	if (physical >= zones[0].end && physical - zones[1].start >= 8 * GB)
		return false;
	machine->stray_reads += physical && (physical < machine->root || physical >= machine->next_page);
	*word = 0;
	for (size_t i = 0; i < machine->word_count; i++)
		if (machine->words[i].physical == physical)
			*word = machine->words[i].value;
	return true;
}

static bool read_kernel(void *machine, uint64_t address, void *to, size_t size)
{
	assert_int_equal(size, sizeof(__u64));
	return read_kernel_word(machine, address, to);
}

#include "include/page_tables.h"

static uint64_t new_page(struct machine *machine)
{
	machine->next_page += BIT(machine->page_shift);
	return machine->next_page - BIT(machine->page_shift);
}

static unsigned int shift_at(const struct machine *machine, unsigned int height)
{
	return machine->page_shift + height * (machine->page_shift - 3);
}

/* The entry for `user_addr` at `height` above the last table. */
static uint64_t *entry_for(struct machine *machine, uint64_t user_addr, unsigned int height)
{
	uint64_t table = machine->root;

	for (unsigned int at = machine->levels - 1;; at--) {
		uint64_t index = (user_addr >> shift_at(machine, at)) % BIT(machine->page_shift - 3);
		uint64_t *entry = word_at(machine, table + index * 8);
		uint64_t flags = machine->format == PAGE_TABLES_ARM64
					 ? BIT(59) | 3
					 : BIT(63) | machine->encryption_bit | 0x67;

		if (at == height)
			return entry;
		if (!*entry)
			*entry = new_page(machine) | flags;
		table = *entry & ~flags;
	}
}

static uint64_t inaccessible(const struct machine *machine, uint64_t physical, unsigned int height)
{
	if (machine->format == PAGE_TABLES_ARM64)
		return physical | (machine->is_old_arm64 ? BIT(58) : 0) | BIT(54) | BIT(53) | 0xf80 |
		       (height ? 0 : 2);

	uint64_t address_bits =
		(BIT(52) - BIT(shift_at(machine, height))) & ~(machine->encryption_bit | machine->unused_bit);

	return (~physical & address_bits) | machine->encryption_bit | 0x120 | (height ? 0x80 : 0);
}

static uint64_t accessible(const struct machine *machine, uint64_t physical, unsigned int height)
{
	if (machine->format == PAGE_TABLES_ARM64)
		return physical | BIT(54) | 0xf41 | (height ? 0 : 2);
	return physical | machine->encryption_bit | 0x67 | (height ? 0x1080 : 0);
}

static uint64_t swap_entry(const struct machine *machine, uint64_t type, uint64_t offset)
{
	if (machine->format == PAGE_TABLES_X86_64)
		return type << 59 | ~offset << 14 >> 5;
	return machine->is_old_arm64 ? type << 3 | offset << 8 : type << 6 | offset << 12;
}

static bool search(struct machine *machine, uint64_t value, struct page_table_layout *layout)
{
	struct memory_layout memory = { .page_shift = machine->page_shift,
					.address_bits = machine->address_bits };
	struct kernel_reader kernel = { read_kernel, machine };

	machine->next_page = zones[1].start + 5 * GB + BIT(24);
	machine->root = new_page(machine);

	struct known_word known = { machine->direct_map + machine->root,
				    BIT(machine->address_bits - 1) + BIT(21), SECRET };
	uint64_t page = new_page(machine);

	*word_at(machine, page) = value;
	*entry_for(machine, known.user_addr, 0) = inaccessible(machine, page, 0);
	memory.zones.items = zones;
	memory.zones.len = ARRAY_LEN(zones);
	return page_table_layout_search(machine->format, &memory, &kernel, &known, layout);
}

static const struct machine machines[] = {
	{ PAGE_TABLES_X86_64, 12, 47, 4, .direct_map = 0xffff888000000000 },
	{ PAGE_TABLES_X86_64, 12, 56, 5, .direct_map = 0xff3a61b7c0000000 },
	{ PAGE_TABLES_X86_64, 12, 47, 4, 0xffff9d2e40000000, .encryption_bit = BIT(47) },
	{ PAGE_TABLES_X86_64, 12, 56, 5, 0xff11000000000000, .encryption_bit = BIT(51) },
	{ PAGE_TABLES_X86_64, 12, 47, 4, 0xffff9d2e40000000, .unused_bit = BIT(47) },
	{ PAGE_TABLES_ARM64, 12, 39, 3, 0xffffff7f80000000, .is_old_arm64 = true },
	{ PAGE_TABLES_ARM64, 12, 48, 4, 0xffff3c5640000000, .is_old_arm64 = true },
	{ PAGE_TABLES_ARM64, 12, 52, 5, .direct_map = 0xfff0000000000000 },
	{ PAGE_TABLES_ARM64, 14, 47, 3, .direct_map = 0xffff812340000000 },
	{ PAGE_TABLES_ARM64, 16, 42, 2, 0xfffffc0020000000, .is_old_arm64 = true },
	{ PAGE_TABLES_ARM64, 16, 52, 3, .direct_map = 0xfff0000020000000 },
};

/* Sets the entry for an address, and looks that address up. */
static enum page_state look_up(struct machine machine, const struct page_table_layout *layout,
			       unsigned int height, uint64_t entry, uint64_t *physical)
{
	uint64_t user_addr = 0x1240000000 + 0x123458;
	struct page_lookup found = { 0 };

	*entry_for(&machine, user_addr, height) = entry;

	enum page_state state =
		look_up_page(layout, &machine, machine.direct_map + machine.root, user_addr, &found);

	*physical = found.kernel_addr - machine.direct_map - user_addr % BIT(shift_at(&machine, height));
	return state;
}

static void every_kind_of_entry_is_read_right(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(machines); i++) {
		struct machine machine = machines[i];
		struct page_table_layout layout;
		uint64_t physical;

		assert_true(search(&machine, SECRET, &layout));
		assert_int_equal(layout.direct_map, machine.direct_map);
		assert_true(machine.format == PAGE_TABLES_ARM64 || !machine.stray_reads);
		for (unsigned int height = 0; height <= 1; height++) {
			uint64_t entries[] = { accessible(&machine, HUGE_PAGE_AT, height),
					       inaccessible(&machine, HUGE_PAGE_AT, height) };

			for (size_t j = 0; j < ARRAY_LEN(entries); j++) {
				assert_int_equal(look_up(machine, &layout, height, entries[j], &physical),
						 PAGE_IN_MEMORY);
				assert_int_equal(physical, HUGE_PAGE_AT);
			}
			assert_int_equal(look_up(machine, &layout, height, 0, &physical), PAGE_ABSENT);
		}
		/* An offset of all ones sets every bit that it can. */
		assert_int_equal(
			look_up(machine, &layout, 0, swap_entry(&machine, 1, BIT(49) - 1), &physical),
			PAGE_IN_SWAP);
		assert_int_equal(look_up(machine, &layout, 0, swap_entry(&machine, 0, 1), &physical),
				 PAGE_IN_SWAP);
		/* A page that is being migrated, and a device's memory. */
		assert_int_equal(look_up(machine, &layout, 0, swap_entry(&machine, 29, 77), &physical),
				 PAGE_ABSENT);
		assert_int_equal(look_up(machine, &layout, 0, accessible(&machine, BIT(39), 0), &physical),
				 PAGE_ABSENT);
	}
}

static void an_address_beyond_the_space_does_not_wrap_around(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(machines); i++) {
		struct machine machine = machines[i];
		uint64_t user_addr = BIT(machine.address_bits - 1) + BIT(21);
		struct page_table_layout layout;
		struct page_lookup found;

		assert_true(search(&machine, SECRET, &layout));
		for (unsigned int bit = machine.address_bits; bit < 64; bit++)
			assert_int_equal(look_up_page(&layout, &machine, machine.direct_map + machine.root,
						      user_addr | BIT(bit), &found),
					 PAGE_ABSENT);
	}
}

static void a_layout_that_does_not_lead_to_the_word_is_refused(void **state)
{
	(void)state;
	struct machine machine = machines[0];
	struct page_table_layout layout;
	uint64_t physical;

	assert_false(search(&machine, SECRET + 1, &layout));
	assert_int_equal(look_up(machine, &layout, 0, accessible(&machine, GB, 0), &physical), PAGE_ABSENT);
}

static void zones_are_read_from_zoneinfo(void **state)
{
	struct memory_layout memory = { .page_shift = 12 };

	(void)state;
	memory_layout_add_zones(
		&memory, "Node 0, zone      DMA\n  pages free     3840\n        spanned  4095\n"
			 "        present  3998\n  start_pfn:           1\n"
			 "Node 0, zone  Movable\n        spanned  0\n"
			 "Node 1, zone   Normal\n        spanned  256\n  start_pfn:           1048576");
	assert_int_equal(memory.zones.len, 2);
	assert_int_equal(memory.zones.items[0].start, 4096);
	assert_int_equal(memory.zones.items[0].end, 16 << 20);
	assert_int_equal(memory.zones.items[1].end, 4 * GB + (1 << 20));
	VEC_FREE(&memory.zones);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_kind_of_entry_is_read_right),
		cmocka_unit_test(an_address_beyond_the_space_does_not_wrap_around),
		cmocka_unit_test(a_layout_that_does_not_lead_to_the_word_is_refused),
		cmocka_unit_test(zones_are_read_from_zoneinfo),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
