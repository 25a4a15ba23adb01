#include "runtimes/beam/idle_loop.h"

#include "object/exports.h"
#include "runtimes/beam/instructions.h"
#include "unwind/unwinder.h"

#define MAX_FUNCTION_BYTES (32U << 10)
#define MAX_CALLEES 256

typedef VEC(uint64_t) address_list;

static bool has(const address_list *list, uint64_t elf_addr)
{
	VEC_EACH(item, list)
		if (*item == elf_addr)
			return true;
	return false;
}

/* Replaces the content of `callees`. */
static void list_callees(struct object *object, uint64_t elf_addr, uint64_t size, address_list *callees)
{
	AUTO_FREE uint8_t *code = xmalloc(MAX_FUNCTION_BYTES);
	struct instruction instruction;

	size = object_read(object, elf_addr, code, MIN(size, MAX_FUNCTION_BYTES));
	callees->len = 0;
	for (size_t at = 0;
	     at < size && callees->len < MAX_CALLEES && beam_decode(code + at, size - at, &instruction);
	     at += instruction.size)
		if (instruction.flow == FLOW_CALL && instruction.has_target &&
		    !has(callees, elf_addr + at + instruction.target))
			VEC_PUSH(callees, elf_addr + at + instruction.target);
}

/* Of the functions that erts_schedule() calls, only it both polls for I/O and sleeps in another way. */
bool beam_find_idle_loop(struct object *object, struct embedded_function *found)
{
	struct elf_symbol schedule = exports_lookup(object, "erts_schedule");
	uint64_t check_io = exports_lookup(object, "erts_check_io").elf_addr;
	uint64_t end_sleep = exports_lookup(object, "erts_thr_progress_finalize_wait").elf_addr;
	struct unwinder *unwinder = unwinder_new(object);
	address_list candidates = { 0 };
	address_list callees = { 0 };
	size_t count = 0;

	list_callees(object, schedule.elf_addr, schedule.size, &candidates);
	VEC_EACH(candidate, &candidates) {
		uint64_t size = unwinder_function_size(unwinder, *candidate);

		list_callees(object, *candidate, size, &callees);
		if (has(&callees, check_io) && has(&callees, end_sleep)) {
			*found = (struct embedded_function){ *candidate, size, "scheduler_wait" };
			count++;
		}
	}
	VEC_FREE(&candidates);
	VEC_FREE(&callees);
	unwinder_free(unwinder);
	return count == 1;
}
