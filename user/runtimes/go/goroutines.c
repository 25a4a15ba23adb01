/*
 * A goroutine can wake, or have its stack moved, while it is read. So its record is read before and after its
 * stack, and the stack twice. The record has a counter that changes each time the goroutine stops running.
 */
#include "runtimes/go/goroutines.h"

#include "runtimes/go/process.h"
#include "runtimes/go/walk.h"

#define WORD sizeof(uint64_t)
#define ARM64_INJECTED_CALL_BYTES 16

/* The values of g.atomicstatus, which keep their meaning in every release. */
enum status {
	STATUS_RUNNABLE = 1,
	STATUS_RUNNING = 2,
	STATUS_SYSTEM_CALL = 3,
	STATUS_WAITING = 4,
	STATUS_GROWING = 8,
	STATUS_PREEMPTED = 9,
	STATUS_LEAKED = 10,
	STATUS_SCANNED = 0x1000, /* added to any other */
};

struct goroutine {
	struct go_process *process;
	uint64_t bias;
	struct target_memory *memory;
	uint64_t address;
	uint8_t bytes[MAX_GOROUTINE_BYTES];
};

struct frame {
	uint64_t pc;
	uint64_t sp;
	uint64_t link;
	bool is_exact; /* `pc` is no return address */
};

static uint64_t field(const struct goroutine *goroutine, uint32_t offset)
{
	uint64_t word;

	memcpy(&word, goroutine->bytes + offset, sizeof(word));
	return word;
}

static enum status status_of(const struct goroutine *goroutine)
{
	return (uint32_t)field(goroutine, goroutine->process->layout.status) & ~STATUS_SCANNED;
}

static const struct go_site *site_at(const struct goroutine *goroutine, uint64_t runtime_addr)
{
	return go_site_at(&goroutine->process->sites, goroutine->process->table,
			  runtime_addr - goroutine->bias);
}

static struct frame first_frame(const struct goroutine *goroutine)
{
	const struct goroutine_layout *layout = &goroutine->process->layout;

	if (field(goroutine, layout->system_call_sp))
		return (struct frame){ .pc = field(goroutine, layout->system_call_pc),
				       .sp = field(goroutine, layout->system_call_sp) };
	return (struct frame){ field(goroutine, layout->pc), field(goroutine, layout->sp),
			       field(goroutine, layout->link), false };
}

/* On arm64 a function that has no frame still has its return address in the link register. */
static struct frame caller_of(const struct goroutine *goroutine, struct frame frame,
			      const struct go_site *site)
{
	struct frame caller = { .sp = frame.sp + site->frame_size, .is_exact = site->is_injected };

	if (!GO_IS_ARM64) {
		caller.pc = target_memory_word(goroutine->memory, caller.sp);
		caller.sp += WORD;
		return caller;
	}
	caller.pc = site->frame_size ? target_memory_word(goroutine->memory, frame.sp) : frame.link;
	if (site->is_injected) {
		caller.link = target_memory_word(goroutine->memory, caller.sp);
		caller.sp += ARM64_INJECTED_CALL_BYTES;
	}
	return caller;
}

struct walk {
	size_t count;
	uint64_t end_sp;
	bool has_own_code; /* a frame that is not the runtime's */
};

/* Appends the frames. False if the goroutine's record and its stack do not fit together. */
static bool walk_stack(const struct goroutine *goroutine, struct async_task *task, struct walk *walk)
{
	const struct goroutine_layout *layout = &goroutine->process->layout;
	uint64_t low = field(goroutine, layout->stack_low), high = field(goroutine, layout->stack_high);

	*walk = (struct walk){ 0 };
	for (struct frame frame = first_frame(goroutine); frame.sp >= low && frame.sp < high; walk->count++) {
		const struct go_site *site = site_at(goroutine, frame.pc);

		walk->end_sp = frame.sp;
		/* A plugin's code is in no table that is known here. */
		task->is_incomplete = !site || walk->count == MAX_TASK_FRAMES;
		if (task->is_incomplete)
			return walk->count && frame.pc;
		/* A goroutine that has not run yet is at its function's first instruction. */
		frame.is_exact |= frame.pc - goroutine->bias == site->start;
		VEC_PUSH(&task->addresses, frame.pc - !frame.is_exact);
		task->reason = task->reason ?: site->reason;
		walk->has_own_code |= !site->is_runtime;
		if (site->is_root)
			return frame.sp == field(goroutine, layout->top_sp);
		frame = caller_of(goroutine, frame, site);
	}
	return false;
}

static bool has_same_record(const struct goroutine *goroutine)
{
	uint8_t now[MAX_GOROUTINE_BYTES];
	size_t size = goroutine->process->layout.size;

	target_memory_expire(goroutine->memory, goroutine->address, size);
	return target_memory_read(goroutine->memory, goroutine->address, now, size) &&
	       !memcmp(now, goroutine->bytes, size);
}

/* `*has_own_code` is as in struct walk. */
static bool read_stack(const struct goroutine *goroutine, struct async_task *task, bool *has_own_code)
{
	uint64_t sp = first_frame(goroutine).sp;
	struct walk first, second;

	if (!walk_stack(goroutine, task, &first))
		return false;

	size_t count = task->addresses.len;

	target_memory_expire(goroutine->memory, sp - WORD, first.end_sp - sp + 2 * WORD);
	if (!walk_stack(goroutine, task, &second) || task->addresses.len != 2 * count ||
	    memcmp(task->addresses.items, task->addresses.items + count, count * WORD) != 0)
		return false;
	task->addresses.len = count;
	*has_own_code = second.has_own_code;
	return has_same_record(goroutine);
}

static bool has_same_field(const struct goroutine *goroutine, uint32_t offset)
{
	return target_memory_word(goroutine->memory, goroutine->address + offset) == field(goroutine, offset);
}

/* The record may have passed to a new goroutine, or the goroutine to a new request, since it was copied. */
static bool has_same_start(const struct goroutine *goroutine)
{
	const struct goroutine_layout *layout = &goroutine->process->layout;

	target_memory_expire(goroutine->memory, goroutine->address, layout->size);
	return has_same_field(goroutine, layout->start_pc) && has_same_field(goroutine, layout->creator_pc) &&
	       has_same_field(goroutine, layout->labels);
}

/* Its saved registers are out of date, so only the function that it began with is known. */
static enum task_result read_running(const struct goroutine *goroutine, const struct go_site *entry,
				     struct async_task *task)
{
	if (entry && entry->is_runtime)
		return TASK_ABSENT;
	if (!has_same_start(goroutine))
		return TASK_CHANGED;
	task->state = STATE_RUNNING;
	task->is_incomplete = !entry;
	VEC_PUSH(&task->addresses, field(goroutine, goroutine->process->layout.start_pc));
	if (entry && goroutine->process->root_elf_addr) {
		VEC_PUSH(&task->addresses, goroutine->process->root_elf_addr + goroutine->bias);
		task->entry_start = entry->start + goroutine->bias;
		task->entry_end = entry->end + goroutine->bias;
	}
	return TASK_READ;
}

/* False if the slot does not hold a goroutine, as when the list has just been moved. */
static bool load(struct goroutine *goroutine, struct runtime_instance *instance, runtime_host *host,
		 size_t slot)
{
	struct go_process *process = instance->state;

	goroutine->process = process;
	goroutine->bias = instance->bias;
	goroutine->memory = host->memory;
	goroutine->address = target_memory_word(host->memory, process->items + slot * WORD);
	return target_memory_read(host->memory, goroutine->address, goroutine->bytes, process->layout.size);
}

/* A page from earlier in the round may show the labels that had their address before. */
static void send_labels(const struct goroutine *goroutine, runtime_host *host)
{
	uint64_t labels = field(goroutine, goroutine->process->layout.labels);

	if (!RUNTIME_FACTS(host, struct go_facts)->has_labels || !labels)
		return;
	target_memory_expire(goroutine->memory, 0, SIZE_MAX);
	go_send_labels(host, labels);
}

static enum task_result read_goroutine(struct runtime_instance *instance, runtime_host *host, size_t slot,
				       struct async_task *task)
{
	struct goroutine goroutine;

	if (!load(&goroutine, instance, host, slot))
		return TASK_UNREADABLE;

	const struct goroutine_layout *layout = &goroutine.process->layout;
	enum status status = status_of(&goroutine);
	bool is_running = status == STATUS_RUNNING || status == STATUS_GROWING;
	bool is_runnable = status == STATUS_RUNNABLE || status == STATUS_PREEMPTED;
	bool has_own_code;

	if (!is_running && !is_runnable && status != STATUS_SYSTEM_CALL && status != STATUS_WAITING &&
	    status != STATUS_LEAKED)
		return TASK_ABSENT;
	if (field(&goroutine, layout->self) != goroutine.address)
		return TASK_CHANGED;
	go_sites_trim(&goroutine.process->sites);

	const struct go_site *entry = site_at(&goroutine, field(&goroutine, layout->start_pc));
	const struct go_site *creator = site_at(&goroutine, field(&goroutine, layout->creator_pc) - 1);

	task->creator = creator && !creator->is_runtime ? creator->name : NULL;
	send_labels(&goroutine, host);
	if (is_running)
		return read_running(&goroutine, entry, task);
	if (!read_stack(&goroutine, task, &has_own_code))
		return TASK_CHANGED;
	task->state = is_runnable ? STATE_RUNNABLE : STATE_SLEEPING;
	if (status == STATUS_SYSTEM_CALL)
		task->reason = REASON_SYSTEM_CALL;
	/*
	 * The runtime's own goroutines count only while they are in the program's code, such as a finalizer.
	 */
	return has_own_code ? TASK_READ : TASK_ABSENT;
}

static uint64_t sketch_goroutine(struct runtime_instance *instance, runtime_host *host, size_t slot)
{
	struct goroutine goroutine;

	if (!load(&goroutine, instance, host, slot))
		return 0;

	const struct goroutine_layout *layout = &goroutine.process->layout;
	uint64_t depth = field(&goroutine, layout->stack_high) - first_frame(&goroutine).sp;

	if (status_of(&goroutine) != STATUS_WAITING)
		return status_of(&goroutine);
	return runtime_mix(field(&goroutine, layout->start_pc), depth);
}

static struct task_list list_goroutines(struct runtime_instance *instance, runtime_host *host)
{
	struct go_process *process = instance->state;
	struct go_slice list;

	if (!go_process_find_goroutines(instance, host->memory))
		return (struct task_list){ .problem = go_process_problem(process) };
	if (!target_memory_read(host->memory, process->list_addr, &list, sizeof(list)) ||
	    list.len > MAX_GOROUTINES)
		return (struct task_list){ 0 };
	process->items = list.items;
	return (struct task_list){ .slots = list.len };
}

const struct task_reader goroutine_reader = {
	.gives_entries = true,
	.sketches_places = true,
	.open = go_process_open,
	.list = list_goroutines,
	.read = read_goroutine,
	.sketch = sketch_goroutine,
};
