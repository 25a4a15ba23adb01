/* Turns Go's steps of the stack pointer into rules, and knows the runtime's functions that change stacks. */
#include "unwind/go_rules.h"

#include "unwind/infer/code.h"
#include "unwind/infer/stack_switch.h"
#include "unwind/table.h"

#define MAX_SWITCHING_FUNCTION_SIZE 4096
#define X86_64_GOROUTINE_REGISTER 14

enum role {
	ROLE_PLAIN,
	ROLE_ROOT,
	ROLE_SIGRETURN,
	ROLE_INJECTED, /* a signal handler makes it look as if the interrupted code had called this */
	ROLE_SWITCHES,
	ROLE_CALLED_BY_C, /* it makes a frame by hand, which on arm64 does not have the layout of Go's */
	ROLE_LEAVES_GOROUTINE,
	ROLE_CALLS_C, /* it also leaves the goroutine's stack */
};

static enum role role_of(const struct go_function *function)
{
	static const struct {
		const char *name;
		enum role role;
	} roles[] = {
		{ "runtime.goexit", ROLE_ROOT },
		{ "runtime.mstart", ROLE_ROOT },
		{ "runtime.rt0_go", ROLE_ROOT },
		{ "_rt0_amd64", ROLE_ROOT },
		{ "_rt0_amd64_linux", ROLE_ROOT },
		{ "_rt0_arm64_linux", ROLE_ROOT },
		/* These never return, and their goroutine may be running elsewhere by now. */
		{ "runtime.mcall", ROLE_ROOT },
		{ "runtime.morestack", ROLE_ROOT },
		{ "runtime.sigtramp", ROLE_PLAIN },
		{ "runtime.sigreturn", ROLE_SIGRETURN },
		{ "runtime.sigreturn__sigaction", ROLE_SIGRETURN },
		{ "runtime.asyncPreempt", ROLE_INJECTED },
		{ "runtime.sigpanic", ROLE_INJECTED },
		{ "runtime.sigpanic0", ROLE_INJECTED },
		{ "runtime.debugCallV1", ROLE_INJECTED },
		{ "runtime.debugCallV2", ROLE_INJECTED },
		{ "runtime.systemstack", ROLE_LEAVES_GOROUTINE },
		{ "runtime.asmcgocall", ROLE_CALLS_C },
		{ "crosscall2", ROLE_CALLED_BY_C },
		/* Go 1.16 has no flag to say so. */
		{ "runtime.nanotime1", ROLE_SWITCHES },
		{ "runtime.walltime1", ROLE_SWITCHES },
		{ "runtime.cgocallback", ROLE_SWITCHES },
		{ "runtime.clone", ROLE_SWITCHES },
		{ "runtime.gogo", ROLE_SWITCHES },
	};

	for (size_t i = 0; i < ARRAY_LEN(roles); i++)
		if (!strcmp(function->name, roles[i].name))
			return roles[i].role;
	return function->is_top_frame ? ROLE_ROOT : function->writes_sp ? ROLE_SWITCHES : ROLE_PLAIN;
}

bool go_is_sigreturn(const struct go_function *function)
{
	return role_of(function) == ROLE_SIGRETURN;
}

/* Go's callees save no register, but all of them leave the goroutine in its own. */
static void lose_saved_registers(const struct machine *machine, struct unwind_rule *rule)
{
	for (unsigned int reg = 0; reg < machine->register_count; reg++)
		if (machine_saved_index(machine, reg) >= 0 && reg != X86_64_GOROUTINE_REGISTER)
			rule->saved[machine_saved_index(machine, reg)] = SAVED_LOST;
}

static struct unwind_rule rule_at_depth(const struct machine *machine, int32_t depth, enum role role)
{
	struct unwind_rule rule = { .kind = UNWIND_CFA, .cfa_register = machine->sp, .cfa_offset = depth };

	if (depth < 0 || depth > INT32_MAX - GO_ARM64_INJECTED_CALL_SIZE)
		return (struct unwind_rule){ .kind = UNWIND_UNSUPPORTED };
	if (role == ROLE_INJECTED)
		rule.flags = RULE_CALLER_INTERRUPTED;
	if (!machine->is_arm64) {
		rule.cfa_offset += 8;
		rule.return_place = PLACE_AT_CFA;
		rule.return_offset = -8;
		rule.fp_place = depth ? PLACE_AT_CFA : PLACE_SAME;
		rule.fp_offset = depth ? -16 : 0;
	} else {
		rule.cfa_offset += role == ROLE_INJECTED ? GO_ARM64_INJECTED_CALL_SIZE : 0;
		rule.return_place = rule.fp_place = depth ? PLACE_AT_SP : PLACE_SAME;
		rule.fp_offset = depth ? -8 : 0;
	}
	lose_saved_registers(machine, &rule);
	return rule;
}

static void add_step_rows(const struct machine *machine, const struct go_table *table,
			  const struct go_function *function, enum role role, struct unwind_rows *rows)
{
	struct go_steps steps = go_table_sp_steps(table, function);
	uint64_t described = function->start;
	int32_t frame_size = 0;

	while (described < function->end && rows->len < MAX_FUNCTION_ROWS && go_steps_next(&steps)) {
		struct unwind_rule rule = rule_at_depth(machine, steps.value, role);

		/* Assembly on arm64 may lower the stack pointer again, below the link register that its
		 * prologue saved. */
		frame_size = frame_size ?: steps.value;
		if (rule.return_place == PLACE_AT_SP && frame_size > 0 && steps.value > frame_size) {
			rule.return_offset += steps.value - frame_size;
			rule.fp_offset += steps.value - frame_size;
		}
		rows_add(rows, steps.start, &rule);
		described = steps.end;
	}
	/* Padding keeps the last rule, which saves a row for each function. */
	if (described + 64 < function->end || described == function->start)
		rows_add_kind(rows, described, UNWIND_NONE);
}

static struct unwind_rule goroutine_rule(const struct machine *machine)
{
	struct unwind_rule rule = rule_at_depth(machine, 0, ROLE_PLAIN);

	rule.flags = RULE_SWITCHES_STACK | RULE_CFA_IN_GOROUTINE;
	rule.cfa_register = X86_64_GOROUTINE_REGISTER;
	rule.cfa_offset = 0;
	return rule;
}

static int32_t depth_at(const struct go_table *table, const struct go_function *function, uint64_t elf_addr)
{
	struct go_steps steps = go_table_sp_steps(table, function);

	while (go_steps_next(&steps))
		if (elf_addr < steps.end)
			return steps.value;
	return -1;
}

/*
 * How far asmcgocall has come. C may call back into Go, which may move the goroutine's stack, and then the
 * frame pointer leads into freed memory. So asmcgocall saves its depth in that stack, just before the call.
 */
struct call_of_c {
	enum {
		ON_GOROUTINE,
		SWITCHED,
		CALLED,
		BACK_ON_GOROUTINE,
		RETURNED, /* what follows is for callers that were on the system's stack already */
	} stage;
	int32_t depth_offset; /* from the stack pointer */
};

static void enter_instruction(const struct machine *machine, struct call_of_c *call,
			      const struct instruction *instruction)
{
	const struct effect *effect = instruction->effects;

	if (call->stage != SWITCHED)
		return;
	if (instruction->effect_count == 1 && effect->kind == EFFECT_STORE && effect->base == machine->sp)
		call->depth_offset = effect->number;
	if (instruction->flow == FLOW_CALL)
		call->stage = CALLED;
}

static void leave_instruction(const struct machine *machine, struct call_of_c *call,
			      const struct instruction *instruction)
{
	if (instruction->flow == FLOW_RETURN)
		call->stage = RETURNED;
	else if ((call->stage == ON_GOROUTINE || call->stage == CALLED) &&
		 loads_stack_pointer(machine, instruction))
		call->stage++;
}

/* `frame_size` is that of asmcgocall on the goroutine's stack. */
static struct unwind_rule rule_in_c(const struct machine *machine, const struct call_of_c *call,
				    int32_t frame_size)
{
	struct unwind_rule rule = rule_at_depth(machine, frame_size, ROLE_PLAIN);

	if (rule.kind != UNWIND_CFA || rule.cfa_offset > INT16_MAX)
		return (struct unwind_rule){ .kind = UNWIND_UNSUPPORTED };
	if (rule.return_place == PLACE_AT_SP) {
		rule.return_place = rule.fp_place = PLACE_AT_CFA;
		rule.return_offset -= frame_size;
		rule.fp_offset -= frame_size;
	}
	rule.flags = RULE_SWITCHES_STACK | RULE_CFA_AT_GOROUTINE_DEPTH;
	rule.cfa_addend = (int16_t)rule.cfa_offset;
	rule.cfa_offset = call->depth_offset;
	return rule;
}

/* The steps of a function that loads the stack pointer are no use, so its instructions are asked. */
static bool add_switching_rows(const struct machine *machine, struct object *object,
			       const struct go_table *table, const struct go_function *function,
			       enum role role, struct unwind_rows *rows)
{
	uint8_t bytes[MAX_SWITCHING_FUNCTION_SIZE];
	size_t size = object_read(object, function->start, bytes,
				  MIN(function->end - function->start, sizeof(bytes)));
	struct address_range range = { function->start, function->start + size };
	struct code_input input = { machine, range, range, range, bytes, &function->start, 1, 0 };
	CLEANUP(code_rules_free) struct code_rules rules = { 0 };
	bool is_off_goroutine = role != ROLE_SWITCHES && !machine->is_arm64;
	struct call_of_c call = { .stage = role == ROLE_CALLS_C ? ON_GOROUTINE : RETURNED };
	int32_t frame_size = 0;
	struct instruction instruction;

	code_analyse(&input, &rules);
	for (size_t at = 0; at < size; at += instruction.size) {
		struct unwind_rule rule = *table_find(&rules.table, function->start + at);

		if (!instruction_decode(machine, bytes + at, size - at, &instruction))
			instruction = (struct instruction){ .size = machine->is_arm64 ? 4 : 1 };
		enter_instruction(machine, &call, &instruction);
		if (call.stage == ON_GOROUTINE)
			frame_size = depth_at(table, function, function->start + at);
		if (call.stage == CALLED) {
			rule = rule_in_c(machine, &call, frame_size);
		} else if (call.stage == BACK_ON_GOROUTINE) {
			rule = rule_at_depth(machine, instruction.flow == FLOW_RETURN ? 0 : frame_size,
					     ROLE_PLAIN);
		} else if (rule.kind == UNWIND_CFA) {
			rule.flags |= rule.cfa_register == machine->sp ? 0 : RULE_SWITCHES_STACK;
			lose_saved_registers(machine, &rule);
		} else if (rule.kind == UNWIND_NONE && is_off_goroutine) {
			rule = goroutine_rule(machine);
		}
		rows_add(rows, function->start + at, &rule);
		leave_instruction(machine, &call, &instruction);
		/* What follows the first return is for callers that were on the system's stack already. */
		is_off_goroutine &= instruction.flow != FLOW_RETURN;
	}
	rows_add_kind(rows, range.end, UNWIND_NONE);
	return size;
}

bool go_rows(const struct machine *machine, struct object *object, const struct go_table *table,
	     const struct go_function *function, struct unwind_rows *rows)
{
	enum role role = role_of(function);

	if (role == ROLE_CALLED_BY_C)
		role = machine->is_arm64 ? ROLE_SWITCHES : ROLE_PLAIN;
	if (role == ROLE_SWITCHES || role == ROLE_LEAVES_GOROUTINE || role == ROLE_CALLS_C)
		return add_switching_rows(machine, object, table, function, role, rows);
	if (role == ROLE_ROOT || role == ROLE_SIGRETURN)
		rows_add_kind(rows, function->start, role == ROLE_ROOT ? UNWIND_ROOT : UNWIND_SIGNAL);
	else
		add_step_rows(machine, table, function, role, rows);
	return true;
}
