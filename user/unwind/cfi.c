/* Runs call-frame instructions in one pass, with a rule as its state, so that a row costs one copy. */
#include "unwind/cfi.h"

#include <dwarf.h>

#include "unwind/cfi_expression.h"

#define MAX_REMEMBERED 16
/* Where the interrupted stack pointer lies in x86-64's signal frame. */
#define X86_64_SIGNAL_SP_OFFSET 160
#define ARM64_SIGRETURN_MAX_SIZE 16
/* rax or x0. No ordinary function saves it for its caller. */
#define EXCEPTION_DATA_REGISTER 0

struct state {
	struct unwind_rule rule;
	bool has_cfa;
	bool is_root;
	/* The caller's stack pointer is the CFA, but in the likes of longjmp. */
	uint8_t sp_place;
};

struct cfi_machine {
	const struct machine *machine;
	const struct cfi_section *section;
	const struct cie *cie;
	const struct fde *fde;
	struct cursor code;
	struct state state;
	struct state initial;
	struct state remembered[MAX_REMEMBERED];
	size_t remembered_count;
	bool saves_exception_data;
	bool is_jumping;
};

static void set_place(struct cfi_machine *in, uint64_t reg, enum unwind_place place, int64_t offset)
{
	struct unwind_rule *rule = &in->state.rule;
	int saved = machine_saved_index(in->machine, reg);

	if (place == PLACE_IN_REGISTER && (uint64_t)offset == reg)
		place = PLACE_SAME;
	if (!fits_int32(offset) ||
	    (place == PLACE_IN_REGISTER && (uint64_t)offset >= in->machine->register_count))
		place = PLACE_LOST;
	if (place == PLACE_SAME || place == PLACE_LOST)
		offset = 0;

	if (reg == in->cie->return_register) {
		rule->return_place = place;
		rule->return_offset = (int32_t)offset;
		in->state.is_root = false;
	} else if (saved >= 0) {
		rule->saved[saved] = (int8_t)(place == PLACE_SAME     ? SAVED_SAME
					      : place == PLACE_AT_CFA ? saved_at(offset)
								      : SAVED_LOST);
	} else if (reg == in->machine->fp) {
		rule->fp_place = place;
		rule->fp_offset = (int32_t)offset;
	} else if (reg == in->machine->sp) {
		in->state.sp_place = place;
	} else if (reg == EXCEPTION_DATA_REGISTER) {
		in->saves_exception_data |= place == PLACE_AT_CFA && offset < 0;
	}
}

static void restore_place(struct cfi_machine *in, uint64_t reg)
{
	const struct state *initial = &in->initial;
	int saved = machine_saved_index(in->machine, reg);

	if (reg == in->cie->return_register) {
		set_place(in, reg, initial->rule.return_place, initial->rule.return_offset);
		in->state.is_root = initial->is_root;
	} else if (saved >= 0) {
		in->state.rule.saved[saved] = initial->rule.saved[saved];
	} else if (reg == in->machine->fp) {
		set_place(in, reg, initial->rule.fp_place, initial->rule.fp_offset);
	} else if (reg == in->machine->sp) {
		set_place(in, reg, initial->sp_place, 0);
	}
}

static int64_t factored(const struct cfi_machine *in, uint64_t number)
{
	return (int64_t)(number * (uint64_t)in->cie->data_alignment);
}

static void set_cfa(struct cfi_machine *in, uint64_t reg, int64_t offset)
{
	struct unwind_rule *rule = &in->state.rule;

	in->state.has_cfa = reg < in->machine->register_count && fits_int32(offset);
	rule->flags = rule->cfa_index_register = 0;
	rule->cfa_addend = 0;
	rule->cfa_register = MIN(reg, UINT8_MAX);
	rule->cfa_offset = (int32_t)offset;
}

/* Replaces one half of a CFA that is a register plus an offset. */
static void amend_cfa(struct cfi_machine *in, uint64_t reg, int64_t offset)
{
	if (in->state.has_cfa && !in->state.rule.flags)
		set_cfa(in, reg, offset);
	else
		in->state.has_cfa = false;
}

static struct cursor read_block(struct cfi_machine *in)
{
	return cursor_split(&in->code, cursor_uleb(&in->code));
}

/* The instructions whose first operand is the register whose place they give. */
static void run_register_instruction(struct cfi_machine *in, uint8_t opcode)
{
	struct cursor *code = &in->code;
	uint64_t reg = cursor_uleb(code);
	enum unwind_place place = PLACE_AT_CFA;
	int64_t offset = 0;

	switch (opcode) {
	case DW_CFA_offset_extended:
		offset = factored(in, cursor_uleb(code));
		break;
	case DW_CFA_offset_extended_sf:
		offset = factored(in, cursor_sleb(code));
		break;
	case DW_CFA_GNU_negative_offset_extended:
		offset = factored(in, -cursor_uleb(code));
		break;
	case DW_CFA_register:
		place = PLACE_IN_REGISTER;
		offset = (int64_t)cursor_uleb(code);
		break;
	case DW_CFA_expression:
		place = cfi_match_place(in->machine, read_block(in), &offset);
		break;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		place = !cursor_uleb(code) && reg == in->machine->sp ? PLACE_SAME : PLACE_LOST;
		break;
	case DW_CFA_val_expression:
		read_block(in);
		place = PLACE_LOST;
		break;
	case DW_CFA_undefined:
		place = reg == in->machine->sp ? PLACE_SAME : PLACE_LOST;
		break;
	default:
		place = PLACE_SAME;
	}
	set_place(in, reg, place, offset);
	if (opcode == DW_CFA_undefined && reg == in->cie->return_register)
		in->state.is_root = true;
}

static void run_cfa_instruction(struct cfi_machine *in, uint8_t opcode)
{
	struct unwind_rule *rule = &in->state.rule;
	struct cursor *code = &in->code;
	uint64_t reg;

	switch (opcode) {

	case DW_CFA_def_cfa_offset_sf:
		amend_cfa(in, rule->cfa_register, factored(in, cursor_sleb(code)));
		break;
	case DW_CFA_def_cfa_register:
		amend_cfa(in, cursor_uleb(code), rule->cfa_offset);
		break;
	case DW_CFA_def_cfa:
		reg = cursor_uleb(code);
		set_cfa(in, reg, (int64_t)cursor_uleb(code));
		break;
	case DW_CFA_def_cfa_sf:
		reg = cursor_uleb(code);
		set_cfa(in, reg, factored(in, cursor_sleb(code)));
		break;
	default:
		in->state.has_cfa = cfi_match_cfa(in->machine, read_block(in), rule);
	}
}

static void run_state_instruction(struct cfi_machine *in, uint8_t opcode)
{
	if (opcode == DW_CFA_remember_state && in->remembered_count < MAX_REMEMBERED)
		in->remembered[in->remembered_count++] = in->state;
	else if (opcode == DW_CFA_restore_state && in->remembered_count)
		in->state = in->remembered[--in->remembered_count];
	else
		cursor_fail(&in->code);
}

/* Runs one instruction, and returns the address that holds after it. */
static inline __attribute__((always_inline)) uint64_t run_instruction(struct cfi_machine *in,
								      uint64_t elf_addr)
{
	struct cursor *code = &in->code;
	uint8_t opcode = cursor_u8(code);
	uint8_t operand = opcode & 0x3f;

	/* Most instructions are these, and a jump table would predict them badly. */
	if (opcode - operand == DW_CFA_advance_loc)
		return elf_addr + operand * in->cie->code_alignment;
	if (opcode == DW_CFA_def_cfa_offset) {
		amend_cfa(in, in->state.rule.cfa_register, (int64_t)cursor_uleb(code));
		return elf_addr;
	}
	switch (opcode) {
	case DW_CFA_advance_loc1 ... DW_CFA_advance_loc4:
		return elf_addr +
		       cursor_unsigned(code, 1 << (opcode - DW_CFA_advance_loc1)) * in->cie->code_alignment;
	case DW_CFA_set_loc:
		return cfi_read_address(&in->section->data, code, in->cie->address_encoding);
	case DW_CFA_offset ... DW_CFA_offset + 0x3f:
		set_place(in, operand, PLACE_AT_CFA, factored(in, cursor_uleb(code)));
		break;
	case DW_CFA_restore ... DW_CFA_restore + 0x3f:
		restore_place(in, operand);
		break;
	case DW_CFA_restore_extended:
		restore_place(in, cursor_uleb(code));
		break;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_register:
	case DW_CFA_def_cfa_expression:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_offset_sf:
		run_cfa_instruction(in, opcode);
		break;
	case DW_CFA_offset_extended:
	case DW_CFA_undefined ... DW_CFA_register:
	case DW_CFA_expression:
	case DW_CFA_offset_extended_sf:
	case DW_CFA_val_offset ... DW_CFA_val_expression:
	case DW_CFA_GNU_negative_offset_extended:
		run_register_instruction(in, opcode);
		break;
	case DW_CFA_GNU_args_size:
		cursor_uleb(code);
		break;
	case DW_CFA_nop:
	/* These say whether arm64's return address is signed. The walk strips every signature anyway. */
	case DW_CFA_AARCH64_negate_ra_state - 1 ... DW_CFA_AARCH64_negate_ra_state:
		break;
	default:
		run_state_instruction(in, opcode);
	}
	return elf_addr;
}

/* Language runtimes mark trampolines of their own as signal frames too, with no kernel frame behind them. */
static bool is_sigreturn(const struct cfi_machine *in)
{
	const struct unwind_rule *rule = &in->state.rule;

	if (in->machine->is_arm64)
		return in->fde->size <= ARM64_SIGRETURN_MAX_SIZE;
	return rule->flags == RULE_CFA_IN_MEMORY && rule->cfa_register == in->machine->sp &&
	       rule->cfa_offset == X86_64_SIGNAL_SP_OFFSET;
}

/*
 * The rules of longjmp and setcontext describe the frame that they jump to, which did not call them. They
 * show it by a stack pointer or a return address that comes from the saved context.
 */
static bool describes_jump_target(const struct cfi_machine *in, const struct unwind_rule *rule)
{
	if (in->state.sp_place != PLACE_SAME)
		return in->state.sp_place != PLACE_LOST;
	return rule->return_place == PLACE_AT_CFA && rule->return_offset >= 0 && !rule->flags &&
	       rule->cfa_register != in->machine->sp && rule->cfa_register != in->machine->fp;
}

/* glibc's lazy binder on arm64 leaves the PLT's push out of its frame, which puts its return address above
 * its CFA. Followed as written, every caller's frame would be read too low. */
static void include_plt_push(struct unwind_rule *rule)
{
	rule->cfa_offset += ARM64_PLT_PUSH;
	rule->return_offset -= ARM64_PLT_PUSH;
	if (rule->fp_place == PLACE_AT_CFA)
		rule->fp_offset -= ARM64_PLT_PUSH;
	for (size_t i = 0; i < UNWIND_SAVED_REGISTERS; i++)
		if (rule->saved[i] != SAVED_SAME && rule->saved[i] != SAVED_LOST)
			rule->saved[i] = saved_at(rule->saved[i] * 8 - ARM64_PLT_PUSH);
}

static bool is_lazy_binder(const struct cfi_machine *in, const struct unwind_rule *rule)
{
	return in->machine->is_arm64 && !rule->flags && rule->return_place == PLACE_AT_CFA &&
	       rule->return_offset == ARM64_PLT_PUSH - 8 && rule->cfa_offset < INT16_MAX &&
	       rule->fp_offset > INT16_MIN &&
	       (rule->cfa_register == in->machine->sp || rule->cfa_register == in->machine->fp);
}

/*
 * The binder states that place only after its first instruction, a landing pad, but it holds from the start.
 */
static bool starts_as_lazy_binder(const struct cfi_machine *in)
{
	struct cursor ahead = in->code;

	return in->machine->is_arm64 && cursor_u8(&ahead) == DW_CFA_advance_loc + 1 &&
	       cursor_u8(&ahead) == DW_CFA_offset_extended_sf &&
	       cursor_uleb(&ahead) == in->cie->return_register &&
	       factored(in, cursor_sleb(&ahead)) == ARM64_PLT_PUSH - 8;
}

static bool has_return_address(const struct cfi_machine *in)
{
	uint8_t place = in->state.rule.return_place;

	if (place == PLACE_SAME)
		return in->machine->is_arm64 && in->cie->return_register < in->machine->register_count;
	return place != PLACE_LOST;
}

/* Turns a copy of the state's rule into the row's. Returns its kind. */
static enum unwind_kind finish_rule(struct cfi_machine *in, struct unwind_rule *rule)
{
	if (in->code.failed)
		return UNWIND_UNSUPPORTED;
	if (in->state.is_root)
		return UNWIND_ROOT;
	if (in->cie->is_signal_frame && is_sigreturn(in))
		return UNWIND_SIGNAL;
	in->is_jumping |= describes_jump_target(in, rule);
	if (in->is_jumping)
		return UNWIND_JUMP;
	if (!in->state.has_cfa || !has_return_address(in) || in->state.sp_place != PLACE_SAME)
		return UNWIND_UNSUPPORTED;
	if (in->cie->is_signal_frame)
		rule->flags |= RULE_SWITCHES_STACK;
	if (is_lazy_binder(in, rule))
		include_plt_push(rule);
	if (rule->return_place == PLACE_SAME && in->cie->return_register != in->machine->return_register) {
		rule->return_place = PLACE_IN_REGISTER;
		rule->return_offset = (int32_t)in->cie->return_register;
	}
	return UNWIND_CFA;
}

static void add_row(struct cfi_machine *in, uint64_t elf_addr, struct unwind_rows *rows)
{
	rows_add(rows, elf_addr, &in->state.rule);
	enum unwind_kind kind = finish_rule(in, &VEC_LAST(rows).rule);

	if (kind != UNWIND_CFA)
		rows_add_kind(rows, elf_addr, kind);
}

/* A function that returns takes its frame down first, and its rules say so. */
static void mark_if_never_returning(const struct machine *machine, struct unwind_rows *rows)
{
	size_t first_framed = 0;

	while (first_framed < rows->len && rule_is_frameless(machine, &rows->items[first_framed].rule))
		first_framed++;
	for (size_t i = rows->len; i-- > first_framed;)
		if (rows->items[i].rule.kind != UNWIND_CFA ||
		    rule_is_frameless(machine, &rows->items[i].rule))
			return;
	for (size_t i = first_framed; first_framed && i < rows->len; i++)
		rows->items[i].rule.never_returns = true;
}

bool cfi_rows(const struct machine *machine, const struct cfi_section *section, const struct cie *cie,
	      const struct fde *fde, struct unwind_rows *rows)
{
	struct cfi_machine in; /* not zeroed whole, which would cost as much as a short FDE does */
	uint64_t elf_addr = fde->start;

	in.machine = machine;
	in.section = section;
	in.cie = cie;
	in.fde = fde;
	in.code = cie->instructions;
	in.state = in.initial = (struct state){ .rule.kind = UNWIND_CFA };
	in.remembered_count = 0;
	in.saves_exception_data = in.is_jumping = false;
	rows->len = 0;
	while (cursor_left(&in.code))
		run_instruction(&in, elf_addr);
	in.initial = in.state;
	if (!in.code.failed)
		in.code = fde->instructions;
	if (starts_as_lazy_binder(&in))
		set_place(&in, cie->return_register, PLACE_AT_CFA, ARM64_PLT_PUSH - 8);

	while (cursor_left(&in.code)) {
		uint64_t next_addr = run_instruction(&in, elf_addr);

		if (next_addr == elf_addr)
			continue;
		if (next_addr < elf_addr || rows->len >= MAX_FUNCTION_ROWS)
			cursor_fail(&in.code);
		if (next_addr - fde->start >= fde->size || in.code.failed)
			break;
		add_row(&in, elf_addr, rows);
		elf_addr = next_addr;
	}
	add_row(&in, elf_addr, rows);
	mark_if_never_returning(machine, rows);
	return in.saves_exception_data;
}
