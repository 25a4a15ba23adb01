#include "record/tracker/perf_copy.h"

#ifdef __aarch64__
#include "include/unwind_arm64.h"
#else
#include "include/unwind_x86_64.h"
#endif

#define RECENT_CODES 1024

/* Each read of a file costs a thread switch. */
struct recent_code {
	uint64_t module_serial;
	uint64_t elf_addr;
	uint8_t bytes[CODE_AROUND_PC];
};

/* Bytes beyond either end of the code stay zero. */
static bool read_file_code(struct perf_copy *copy, const struct place *place, uint8_t *code)
{
	struct object *object = place->module->object;

	if (!copy->recent_code)
		copy->recent_code = xcalloc(RECENT_CODES, sizeof(*copy->recent_code));

	struct recent_code *recent =
		&copy->recent_code[hash_word(place->addr ^ place->module->serial << 40) % RECENT_CODES];

	if (recent->module_serial != place->module->serial || recent->elf_addr != place->addr) {
		*recent = (struct recent_code){ .elf_addr = place->addr };
		if (object_read(object, place->addr - CODE_BEFORE_PC, recent->bytes, CODE_AROUND_PC) <=
			    CODE_BEFORE_PC &&
		    !object_read(object, place->addr, recent->bytes + CODE_BEFORE_PC,
				 CODE_AROUND_PC - CODE_BEFORE_PC))
			return false;
		recent->module_serial = place->module->serial;
	}
	memcpy(code, recent->bytes, CODE_AROUND_PC);
	return true;
}

static bool read_code(struct perf_copy *copy, const struct place *place, struct target_memory *target,
		      struct unwind_state *state)
{
	if (place->module->unwinder)
		return read_file_code(copy, place, state->code);
	return target_memory_read(target, state->pc - CODE_BEFORE_PC, state->code, CODE_AROUND_PC) ||
	       target_memory_read(target, state->pc, state->code + CODE_BEFORE_PC, sizeof(uint32_t));
}

static bool is_below_stack_pointer(const struct unwind_rule *rule, int64_t offset_from_cfa)
{
	return rule->cfa_offset + offset_from_cfa < 0;
}

static bool is_saved(int8_t words)
{
	return words != SAVED_SAME && words != SAVED_LOST;
}

/*
 * Makes each register that was saved below the stack pointer keep its value. Returns whether there was one.
 */
static bool forget_popped(struct unwind_rule *rule)
{
	bool has_popped = rule->fp_place == PLACE_AT_CFA && is_below_stack_pointer(rule, rule->fp_offset);

	if (has_popped)
		rule->fp_place = PLACE_SAME;
	for (int i = 0; i < SAVED_REGISTERS; i++) {
		if (is_saved(rule->saved[i]) && is_below_stack_pointer(rule, rule->saved[i] * 8LL)) {
			rule->saved[i] = SAVED_SAME;
			has_popped = true;
		}
	}
	return has_popped;
}

/* Whether x86-64's pop, leave or ret is at hand. A leaf may instead have saved registers in the red zone. */
static bool is_in_epilogue(const struct unwind_state *state)
{
	for (int i = 0; i <= CODE_BEFORE_PC + 1; i++)
		if ((state->code[i] >= 0x5b && state->code[i] <= 0x5f) || state->code[i] == 0xc9)
			return true;
	return state->code[CODE_BEFORE_PC] == 0xc3;
}

bool perf_copy_prepare_step(struct perf_copy *copy, const struct place *place, struct target_memory *target,
			    struct unwind_state *state, struct unwind_rule *rule)
{
	/* Without its code, a function that has no frame yet would hide its caller. */
	if (rule->kind == UNWIND_FRAME_POINTER)
		return (state->has_code = read_code(copy, place, target, state));

	/*
	 * On x86-64, compilers do not tell that a pop has restored a register: its slot still has the value.
	 */
	struct unwind_rule popped = *rule;

	if (FRAME_RECORD_ENDS_FRAME && rule->kind == UNWIND_CFA && rule->cfa_register == REGISTER_SP &&
	    !rule->flags && forget_popped(&popped) && read_code(copy, place, target, state) &&
	    is_in_epilogue(state))
		*rule = popped;
	return true;
}

bool perf_copy_has_frame_record(const struct unwind_rule *rule)
{
	/* Go saves no other register, and keeps frame pointers although its rules do not use them. */
	bool is_go = rule->saved[0] == SAVED_LOST;

	if (rule->kind != UNWIND_CFA || (rule->flags & ~RULE_SWITCHES_STACK) || rule->runtime)
		return rule->kind == UNWIND_FRAME_POINTER;
	return rule->fp_place != PLACE_SAME && rule->fp_place == rule->return_place &&
	       rule->return_offset == rule->fp_offset + 8 &&
	       (!FRAME_RECORD_ENDS_FRAME || is_go ||
		(rule->cfa_register == REGISTER_FP && rule->cfa_offset == 16));
}

struct cursor perf_copy_frame_chain(const struct sample *sample, const struct unwind_state *state,
				    const struct unwind_rule *rule)
{
	struct cursor attachments = sample->attachments;
	const struct attachment_record *chain = attachment_next(&attachments, ATTACHMENT_FRAME_CHAIN);
	struct unwind_rule exact = *rule;

	/* An interrupted function may not have set the frame pointer yet. */
	if (rule->kind == UNWIND_FRAME_POINTER) {
		exact.cfa_register = REGISTER_FP;
		if (state->has_code)
			adjust_for_prologue(state, &exact);
	}
	if (!chain || !(state->known >> REGISTER_FP & 1) || state->registers[REGISTER_FP] != chain->address ||
	    (state->interrupted && exact.cfa_register == REGISTER_SP))
		return cursor_over(NULL, 0);
	return cursor_over(chain + 1, chain->size);
}

void perf_copy_free(struct perf_copy *copy)
{
	free(copy->recent_code);
}
