/*
 * Recognises the expressions that compilers, linkers and hand-written assembly put in call-frame information.
 */
#include "unwind/cfi_expression.h"

#include <dwarf.h>

static bool accept(struct cursor *cursor, uint8_t operation)
{
	if (!cursor_left(cursor) || *cursor->at != operation)
		return false;
	cursor->at++;
	return true;
}

/* Steps over a register plus an offset, if that comes next. */
static bool accept_register(struct cursor *cursor, uint64_t *reg, int64_t *offset)
{
	if (accept(cursor, DW_OP_bregx))
		*reg = cursor_uleb(cursor);
	else if (cursor_left(cursor) && *cursor->at >= DW_OP_breg0 && *cursor->at <= DW_OP_breg31)
		*reg = cursor_u8(cursor) - DW_OP_breg0;
	else
		return false;
	*offset = cursor_sleb(cursor);
	return true;
}

static uint64_t read_constant(struct cursor *cursor)
{
	uint8_t operation = cursor_u8(cursor);

	switch (operation) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return operation - DW_OP_lit0;
	case DW_OP_const1u:
		return cursor_u8(cursor);
	case DW_OP_const1s:
		return (int8_t)cursor_u8(cursor);
	case DW_OP_const2u:
		return cursor_u16(cursor);
	case DW_OP_const2s:
		return (int16_t)cursor_u16(cursor);
	case DW_OP_const4u:
		return cursor_u32(cursor);
	case DW_OP_const4s:
		return (int32_t)cursor_u32(cursor);
	case DW_OP_constu:
		return cursor_uleb(cursor);
	case DW_OP_consts:
		return cursor_sleb(cursor);
	default:
		cursor_fail(cursor);
		return 0;
	}
}

/* Steps over any additions and subtractions of constants, and returns `value` with them applied. */
static int64_t add_constants(struct cursor *cursor, uint64_t value)
{
	for (;;) {
		if (accept(cursor, DW_OP_plus_uconst)) {
			value += cursor_uleb(cursor);
			continue;
		}
		struct cursor ahead = *cursor;
		uint64_t constant = read_constant(&ahead);

		if (accept(&ahead, DW_OP_plus))
			value += constant;
		else if (accept(&ahead, DW_OP_minus))
			value -= constant;
		else
			return (int64_t)value;
		*cursor = ahead;
	}
}

/* What follows the program counter in ((pc & 15) >= N) << 3. */
static bool match_plt(struct cursor *cursor, struct unwind_rule *rule)
{
	if (read_constant(cursor) != 15 || !accept(cursor, DW_OP_and))
		return false;
	uint64_t threshold = read_constant(cursor);

	rule->flags = RULE_CFA_PLT;
	rule->cfa_addend = (int16_t)threshold;
	return threshold < 16 && accept(cursor, DW_OP_ge) && read_constant(cursor) == 3 &&
	       accept(cursor, DW_OP_shl) && accept(cursor, DW_OP_plus);
}

/* What follows a second register, which the expression adds to the first in some way. */
static bool match_second_register(const struct machine *machine, struct cursor *cursor, uint64_t reg,
				  struct unwind_rule *rule)
{
	if (!machine->is_arm64 && reg == machine->return_register)
		return match_plt(cursor, rule);
	rule->flags = RULE_CFA_INDEXED;
	rule->cfa_index_register = reg;
	return reg < machine->register_count && read_constant(cursor) == 8 && accept(cursor, DW_OP_mul) &&
	       accept(cursor, DW_OP_plus);
}

bool cfi_match_cfa(const struct machine *machine, struct cursor expression, struct unwind_rule *rule)
{
	uint64_t base, second;
	int64_t offset, second_offset;

	rule->flags = rule->cfa_index_register = 0;
	rule->cfa_addend = 0;
	if (!accept_register(&expression, &base, &offset) || base >= machine->register_count)
		return false;
	if (accept_register(&expression, &second, &second_offset) &&
	    (second_offset || !match_second_register(machine, &expression, second, rule)))
		return false;
	offset = add_constants(&expression, offset);
	if (rule->flags != RULE_CFA_PLT && accept(&expression, DW_OP_deref)) {
		int64_t addend = add_constants(&expression, 0);

		if (addend < INT16_MIN || addend > INT16_MAX)
			return false;
		rule->flags |= RULE_CFA_IN_MEMORY;
		rule->cfa_addend = (int16_t)addend;
	}
	rule->cfa_register = base;
	rule->cfa_offset = (int32_t)offset;
	return rule->flags != RULE_CFA_INDEXED && fits_int32(offset) && !expression.failed &&
	       !cursor_left(&expression);
}

enum unwind_place cfi_match_place(const struct machine *machine, struct cursor expression, int64_t *offset)
{
	enum unwind_place place = PLACE_AT_CFA; /* which the evaluation starts with */
	bool has_dropped_cfa = accept(&expression, DW_OP_drop);
	uint64_t base;

	*offset = 0;
	if (accept_register(&expression, &base, offset))
		place = base == machine->fp ? PLACE_AT_FP : base == machine->sp ? PLACE_AT_SP : PLACE_LOST;
	else if (has_dropped_cfa)
		return PLACE_LOST;
	*offset = add_constants(&expression, *offset);
	return expression.failed || cursor_left(&expression) ? PLACE_LOST : place;
}
