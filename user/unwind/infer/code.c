/*
 * Chooses the guesses to test in a stretch of code: known functions first, then whatever lies between them.
 */
#include "unwind/infer/code.h"

#include "unwind/infer/scan.h"
#include "unwind/infer/stack_switch.h"
#include "unwind/table.h"

#define RECENT_DISPATCHES 3
#define MIN_SETTLED_CALLS 32
/* Undescribed code of up to this size, between described functions, is taken for assembly. */
#define MAX_ASSEMBLY_SIZE 1024

struct analysis {
	const struct code_input *input;
	struct flow_graph graph;
	/* The states at the current function's latest indirect jumps, which may lead to the cases of a
	 * switch. */
	struct frame_state dispatches[RECENT_DISPATCHES];
	size_t dispatch_count;
};

static bool is_entry(const struct flow_graph *graph, uint32_t offset)
{
	return graph->marks[offset] & MARK_ENTRY;
}

static bool is_filler(const struct shape *instruction)
{
	return instruction->flow == FLOW_PADDING || instruction->flow == FLOW_TRAP;
}

static void mark_entries(struct analysis *analysis)
{
	const struct code_input *input = analysis->input;
	struct flow_graph *graph = &analysis->graph;

	for (size_t i = 0; i < input->entry_count; i++)
		if (input->entries[i] - input->read.start < graph->size)
			graph->marks[input->entries[i] - input->read.start] |= MARK_ENTRY;
	scan_code(graph);
}

/* Code that is merely unreached may be a case of a switch, with its function's frame and registers. */
static bool try_fiber_entry(struct flow_graph *graph, uint32_t offset)
{
	bool may_be_entry =
		is_entry(graph, offset) || graph->end_related - graph->first_related <= MAX_ASSEMBLY_SIZE;

	return may_be_entry &&
	       fiber_entry_size(graph->machine, graph->bytes + offset, graph->size - offset) &&
	       flow_try(graph, offset, frame_state_of_root(), true);
}

static void try_known_entries(struct analysis *analysis)
{
	struct flow_graph *graph = &analysis->graph;
	uint64_t root = analysis->input->program_entry - analysis->input->read.start;

	/* A library's entry may be any function. Then it returns, which a root never does. */
	if (root < graph->size && flow_try(graph, root, frame_state_of_root(), true))
		graph->marks[root] |= MARK_ENTRY;
	for (uint32_t offset = 0; offset < graph->size; offset++)
		if (is_entry(graph, offset) && !graph->visits[offset] && !try_fiber_entry(graph, offset))
			flow_try(graph, offset, frame_state_at_entry(graph->machine), true);
}

static void note_dispatch(struct analysis *analysis, const struct frame_state *state)
{
	struct frame_state *dispatches = analysis->dispatches;

	if (frame_state_is_balanced(analysis->graph.machine, state) ||
	    (analysis->dispatch_count && !memcmp(dispatches, state, sizeof(*state))))
		return;
	memmove(dispatches + 1, dispatches, (RECENT_DISPATCHES - 1) * sizeof(*dispatches));
	dispatches[0] = *state;
	analysis->dispatch_count = MIN(analysis->dispatch_count + 1, RECENT_DISPATCHES);
}

static bool try_block(struct analysis *analysis, uint32_t offset, const struct shape *first)
{
	struct flow_graph *graph = &analysis->graph;
	struct frame_state as_function = first->flow == FLOW_SYSTEM_CALL
						 ? frame_state_before_clone(graph->machine)
						 : frame_state_at_entry(graph->machine);

	if (flow_try(graph, offset, as_function, false))
		return true;
	for (size_t i = 0; i < analysis->dispatch_count; i++)
		if (flow_try(graph, offset, analysis->dispatches[i], false))
			return true;
	return try_fiber_entry(graph, offset);
}

static void try_unreached_blocks(struct analysis *analysis)
{
	struct flow_graph *graph = &analysis->graph;
	bool may_start_block = true, follows_call = false;

	for (uint32_t offset = 0; offset < graph->size;) {
		struct shape instruction = flow_shape_at(graph, offset);

		if (is_entry(graph, offset))
			analysis->dispatch_count = 0;
		if (!graph->visits[offset] && may_start_block && !is_filler(&instruction))
			may_start_block = try_block(analysis, offset, &instruction);
		if (graph->visits[offset] && instruction.flow == FLOW_INDIRECT_JUMP)
			note_dispatch(analysis, flow_state_at(graph, offset));
		may_start_block |= graph->visits[offset] || flow_ends_block(instruction.flow) ||
				   (follows_call && instruction.flow == FLOW_PADDING);
		follows_call = instruction.flow == FLOW_CALL;
		offset = flow_next_offset(graph, offset, instruction.size);
	}
}

static bool has_cfa_at(const struct flow_graph *graph, uint32_t offset)
{
	return graph->visits[offset] && frame_state_has_cfa(flow_state_at(graph, offset));
}

/* Whether the straight-line code from `block` to `last` loses its frame by a load of the stack pointer. */
static bool leaves_its_stack(const struct flow_graph *graph, uint32_t block, uint32_t last)
{
	if (!has_cfa_at(graph, block) || !graph->visits[last] || has_cfa_at(graph, last))
		return false;
	for (uint32_t at = block; at < last; at += flow_shape_at(graph, at).size) {
		struct instruction instruction = flow_instruction_at(graph, at);

		if (loads_stack_pointer(graph->machine, &instruction))
			return true;
	}
	return false;
}

/* A jump may write to the stack that it is about to leave, as LLVM's libunwind does. So it starts early. */
static void mark_jumps(struct flow_graph *graph)
{
	for (uint32_t offset = 0, block = 0; offset < graph->size;) {
		struct shape last = flow_shape_at(graph, offset);
		uint32_t next = flow_next_offset(graph, offset, last.size);

		if (is_entry(graph, offset) || !graph->visits[block])
			block = offset;
		if ((last.flow == FLOW_RETURN || last.flow == FLOW_INDIRECT_JUMP) &&
		    leaves_its_stack(graph, block, offset))
			for (uint32_t at = block + find_start_of_jump(graph->machine, graph->bytes + block,
								      offset - block);
			     at <= offset; at += flow_shape_at(graph, at).size)
				graph->marks[at] |= MARK_IN_JUMP;
		if (last.flow > FLOW_PADDING)
			block = next;
		offset = next;
	}
}

/* The size of the sigreturn trampoline at `offset`, or 0. */
static uint32_t sigreturn_size(const struct flow_graph *graph, uint32_t offset)
{
	static const struct {
		bool is_arm64;
		uint8_t size;
		const char *bytes;
	} forms[] = {
		{ false, 9, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05" }, /* mov $15, %rax; syscall */
		{ false, 7, "\xb8\x0f\0\0\0\x0f\x05" },         /* the same with %eax */
		{ true, 8, "\x68\x11\x80\xd2\x01\0\0\xd4" },    /* mov x8, #139; svc #0 */
		{ true, 8, "\x68\x11\x80\x52\x01\0\0\xd4" },    /* the same with w8 */
	};

	for (size_t i = 0; i < ARRAY_LEN(forms); i++)
		if (forms[i].is_arm64 == graph->machine->is_arm64 && offset + forms[i].size <= graph->size &&
		    graph->bytes[offset] == (uint8_t)forms[i].bytes[0] &&
		    !memcmp(graph->bytes + offset, forms[i].bytes, forms[i].size))
			return forms[i].size;
	return 0;
}

static void add_row(const struct analysis *analysis, struct table_writer *writer, int64_t offset,
		    struct unwind_rule rule)
{
	const struct code_input *input = analysis->input;
	uint64_t elf_addr = input->read.start + MAX(offset, 0);

	if (elf_addr < input->wanted.end)
		table_writer_add(writer, MAX(elf_addr, input->wanted.start), &rule);
}

/* A compiler that keeps frame pointers has set one up before every call, also in the blocks that no path
 * found. */
static bool keeps_frame_pointers(const struct flow_graph *graph)
{
	return graph->settled_calls >= MIN_SETTLED_CALLS &&
	       graph->settled_calls_with_record == graph->settled_calls;
}

static void write_rules(const struct analysis *analysis, struct code_rules *rules)
{
	const struct flow_graph *graph = &analysis->graph;
	const struct frame_state in_jump = { 0 }, *written = NULL;
	struct table_writer writer = { 0 };
	bool follows_block = true;

	for (uint32_t offset = 0; offset < graph->size;) {
		struct shape instruction = flow_shape_at(graph, offset);
		const struct frame_state *state = flow_state_at(graph, offset);
		uint32_t trampoline_size = sigreturn_size(graph, offset);
		uint64_t elf_addr = analysis->input->read.start + offset;

		if (trampoline_size) {
			/* A handler returns to it, and a return address is looked up one byte lower. */
			add_row(analysis, &writer, (int64_t)offset - 1,
				(struct unwind_rule){ .kind = UNWIND_SIGNAL });
			add_row(analysis, &writer, offset + trampoline_size, (struct unwind_rule){ 0 });
			VEC_PUSH(&rules->function_starts, elf_addr);
			written = NULL;
			offset += trampoline_size;
			continue;
		}
		if (follows_block && is_fiber_exit(graph->machine, graph->bytes, graph->size, offset)) {
			add_row(analysis, &writer, (int64_t)offset - 1,
				(struct unwind_rule){ .kind = UNWIND_FIBER_EXIT });
			add_row(analysis, &writer, offset, (struct unwind_rule){ 0 });
			written = NULL;
		}
		if (graph->marks[offset] & MARK_IN_JUMP) {
			add_row(analysis, &writer, offset, (struct unwind_rule){ .kind = UNWIND_JUMP });
			offset = flow_next_offset(graph, offset, instruction.size);
			written = &in_jump;
			follows_block = flow_ends_block(instruction.flow);
			continue;
		}
		if (state != written)
			add_row(analysis, &writer, offset,
				state ? frame_state_rule(graph->machine, state) : (struct unwind_rule){ 0 });
		if (is_entry(graph, offset) || (state && follows_block && elf_addr % 16 == 0 &&
						frame_state_is_balanced(graph->machine, state)))
			VEC_PUSH(&rules->function_starts, elf_addr);
		if (!state && instruction.flow == FLOW_CALL && keeps_frame_pointers(graph)) {
			add_row(analysis, &writer, offset,
				(struct unwind_rule){ .kind = UNWIND_FRAME_POINTER });
			add_row(analysis, &writer, flow_next_offset(graph, offset, instruction.size),
				(struct unwind_rule){ 0 });
		}
		if (!state && !is_filler(&instruction) && elf_addr >= analysis->input->wanted.start &&
		    elf_addr < analysis->input->wanted.end)
			rules->unreached_size += instruction.size;
		written = state;
		follows_block = !state || flow_ends_block(instruction.flow);
		offset = flow_next_offset(graph, offset, instruction.size);
	}
	table_writer_add(&writer, analysis->input->wanted.end, &(struct unwind_rule){ 0 });
	table_writer_finish(&writer, &rules->table);
}

void code_analyse(const struct code_input *input, struct code_rules *rules)
{
	struct analysis analysis = {
		.input = input,
		.graph = {
			.machine = input->machine,
			.bytes = input->bytes,
			.size = input->read.end - input->read.start,
			.first_related = (int64_t)(input->whole.start - input->read.start),
			.end_related = (int64_t)(input->whole.end - input->read.start),
		},
	};

	flow_start(&analysis.graph);
	mark_entries(&analysis);
	try_known_entries(&analysis);
	try_unreached_blocks(&analysis);
	mark_jumps(&analysis.graph);
	write_rules(&analysis, rules);
	flow_free(&analysis.graph);
}

void code_rules_free(struct code_rules *rules)
{
	buffer_free(&rules->table);
	VEC_FREE(&rules->function_starts);
}
