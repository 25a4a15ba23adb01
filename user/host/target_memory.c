#include "host/target_memory.h"

#include "base/deadline.h"

#define MAX_WAIT_NS NS_PER_SECOND
#define STALL_NS (5 * NS_PER_SECOND)
#define MAX_STALLED_PROCESSES 1024
#define STEPS_PER_PAGE 64
#define BYTES_PER_STEP 32

enum {
	PAGE_BYTES =
		4096, /* no host has smaller pages, so each of these is readable as a whole or not at all */
	CACHED_PAGES = 256,
};

struct cached_pages {
	struct page_slot {
		uint64_t number; /* plus one; 0 for none */
		bool is_readable;
	} slots[CACHED_PAGES];
	uint8_t bytes[CACHED_PAGES][PAGE_BYTES];
};

void target_memory_select(struct target_memory *memory, uint32_t pid, uint32_t tid, uint64_t moment_ns)
{
	memory->tid = tid;
	memory->waited_ns = 0;
	/* A stalled batch is cut off before it can do this. */
	target_memory_end_limit(memory);
	if (pid == memory->pid && moment_ns < memory->since_ns)
		return;
	memory->pid = pid;
	memory->since_ns = host_now_ns(memory->host);
	if (memory->pages)
		memset(memory->pages->slots, 0, sizeof(memory->pages->slots));
}

bool target_memory_has_stalled(const struct target_memory *memory)
{
	uint64_t until_ns = hashmap_get(&memory->stalled, memory->pid);

	return until_ns && host_now_ns(memory->host) < until_ns;
}

static void note_stall(struct target_memory *memory)
{
	if (memory->stalled.len >= MAX_STALLED_PROCESSES)
		hashmap_free(&memory->stalled);
	hashmap_put(&memory->stalled, memory->pid, host_now_ns(memory->host) + STALL_NS);
}

bool target_memory_batch(struct target_memory *memory, void (*work)(void *argument), void *argument)
{
	if (deadline_batch(work, argument))
		return true;
	note_stall(memory);
	return false;
}

void target_memory_limit(struct target_memory *memory, uint64_t steps)
{
	memory->last_step = memory->steps + steps;
}

void target_memory_end_limit(struct target_memory *memory)
{
	memory->last_step = 0;
}

void target_memory_charge(struct target_memory *memory, size_t size)
{
	memory->steps += 1 + size / BYTES_PER_STEP;
}

static bool read_page(struct target_memory *memory, uint32_t tid, uint64_t number, uint8_t *bytes)
{
	if (target_memory_has_stalled(memory))
		return false;

	uint64_t before_ns = host_now_ns(memory->host);
	size_t size = memory->host->read_memory(memory->host, tid, number * PAGE_BYTES, bytes, PAGE_BYTES);

	memory->waited_ns += host_now_ns(memory->host) - before_ns;
	if (memory->waited_ns >= MAX_WAIT_NS)
		note_stall(memory);
	return size == PAGE_BYTES;
}

static const uint8_t *page_of(struct target_memory *memory, uint64_t number)
{
	if (!memory->pages)
		memory->pages = NEW(struct cached_pages);

	size_t index = hash_word(number) % CACHED_PAGES;
	struct page_slot *slot = &memory->pages->slots[index];
	uint8_t *bytes = memory->pages->bytes[index];

	if (slot->number != number + 1) {
		memory->steps += STEPS_PER_PAGE;
		/* The read may never return. */
		*slot = (struct page_slot){ .number = number + 1 };
		/* Either thread may have exited. */
		slot->is_readable =
			read_page(memory, memory->tid, number, bytes) ||
			(memory->pid != memory->tid && read_page(memory, memory->pid, number, bytes));
	}
	return slot->is_readable ? bytes : NULL;
}

bool target_memory_read(struct target_memory *memory, uint64_t runtime_addr, void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		size_t within = (runtime_addr + done) % PAGE_BYTES;
		size_t part = MIN(size - done, PAGE_BYTES - within);
		const uint8_t *page = target_memory_is_spent(memory)
					      ? NULL
					      : page_of(memory, (runtime_addr + done) / PAGE_BYTES);

		target_memory_charge(memory, part);
		if (!page) {
			memset(bytes, 0, size);
			return false;
		}
		memcpy((uint8_t *)bytes + done, page + within, part);
		done += part;
	}
	return true;
}

uint64_t target_memory_number(struct target_memory *memory, uint64_t runtime_addr, size_t size)
{
	uint64_t number = 0;

	target_memory_read(memory, runtime_addr, &number, MIN(size, sizeof(number)));
	return number;
}

void target_memory_string(struct target_memory *memory, uint64_t runtime_addr, char *text, size_t size)
{
	size_t in_page = MIN(size - 1, PAGE_BYTES - runtime_addr % PAGE_BYTES);

	text[size - 1] = '\0';
	target_memory_read(memory, runtime_addr, text, in_page);
	if (!memchr(text, '\0', in_page))
		target_memory_read(memory, runtime_addr + in_page, text + in_page, size - 1 - in_page);
}

void target_memory_expire(struct target_memory *memory, uint64_t runtime_addr, size_t size)
{
	/* The size may come from the target. */
	if (memory->pages && size >= sizeof(memory->pages->bytes)) {
		memset(memory->pages->slots, 0, sizeof(memory->pages->slots));
		return;
	}
	for (size_t at = 0; memory->pages && at < runtime_addr % PAGE_BYTES + size; at += PAGE_BYTES)
		memory->pages->slots[hash_word((runtime_addr + at) / PAGE_BYTES) % CACHED_PAGES].number = 0;
}

void target_memory_free(struct target_memory *memory)
{
	free(TAKE(memory->pages));
	hashmap_free(&memory->stalled);
}
