/* Finds the length of any x86-64 instruction, the general registers that it writes, and where it leads. */
#include "base/cursor.h"
#include "unwind/infer/instruction.h"

#define MAX_SIZE 15

enum {
	RAX,
	RDX,
	RCX,
	RBX,
	RSI,
	RDI,
	RBP,
	RSP,
	NO_REGISTER = 255
};
enum {
	MAP_PLAIN,
	MAP_0F,
	MAP_0F38,
	MAP_0F3A
};
enum {
	REX_B = 1,
	REX_X = 2,
	REX_R = 4,
	REX_W = 8
};

/*
 * A letter for each opcode says what follows it, and which operand it writes:
 *   . nothing          b an 8-bit immediate      z a 16- or 32-bit one       ? no program has this opcode
 *   m ModRM            i ModRM and b             * see immediate_size
 *   r ModRM, writes its register      R the same, and b      Q the same, and z
 *   w ModRM, writes its r/m           W the same, and b      Z the same, and z
 *   x ModRM, writes both
 */
static const char plain_forms[] = "wwrrbz??wwrrbz??"
				  "wwrrbz??wwrrbz??"
				  "wwrrbz??wwrrbz??"
				  "wwrrbz??mmmmbz??"
				  "????????????????"
				  "................"
				  "???r????zQbR????"
				  "bbbbbbbbbbbbbbbb"
				  "WZ?Wmmxxwwrrwrmw"
				  "..........?....."
				  "****....bz......"
				  "bbbbbbbb********"
				  "WW*.??WZ?.??.b??"
				  "wwww???.mmmmmmmm"
				  "bbbb????zz?b????"
				  "????..ww..??..ww";

static const char extended_forms[] = "mmrr?.?????.?m??"
				     "mmmmmmmmmmmmmmmm"
				     "????????mmmmrrmm"
				     "?.??????????????"
				     "rrrrrrrrrrrrrrrr"
				     "rmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "iiiimmm.mmmmmmwm"
				     "zzzzzzzzzzzzzzzz"
				     "wwwwwwwwwwwwwwww"
				     "??.mWw?????wWwmr"
				     "ww?w??rrrmWwrrrr"
				     "xximiRiw........"
				     "mmmmmmmrmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm";

struct decoder {
	struct cursor cursor;
	struct instruction *out;
	bool is_16_bit;
	bool is_vex;
	uint8_t repeat; /* 0xf2, 0xf3 or 0 */
	uint8_t rex;
	uint8_t map;
	uint8_t opcode;
	uint8_t vex_operand;
	char form;
	uint8_t extension; /* ModRM's middle field, where it is part of the opcode */
	uint8_t reg;
	uint8_t rm;   /* NO_REGISTER if it is memory */
	uint8_t base; /* of memory at a register plus `displacement`, else NO_REGISTER */
	bool is_pc_relative;
	int32_t displacement;
	int64_t immediate;
};

static uint8_t dwarf_number(unsigned int low_bits, bool is_extended)
{
	static const uint8_t numbers[] = { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI };

	return is_extended ? 8 + (low_bits & 7) : numbers[low_bits & 7];
}

static bool is_legacy_prefix(uint8_t byte)
{
	return (byte & 0xe7) == 0x26 || (byte & 0xfc) == 0x64 || byte == 0xf0 || (byte & 0xfe) == 0xf2;
}

/* The two- and three-byte VEX prefixes, and EVEX. */
static void read_vector_prefix(struct decoder *d, uint8_t prefix)
{
	static const uint8_t repeats[] = { 0, 0, 0xf3, 0xf2 };
	uint8_t first = cursor_u8(&d->cursor);
	uint8_t second = prefix == 0xc5 ? first & 0x7f : cursor_u8(&d->cursor);

	if (prefix == 0x62)
		cursor_u8(&d->cursor);
	d->is_vex = true;
	d->map = prefix == 0xc5 ? MAP_0F : first & 7;
	d->rex = ((uint8_t)~first >> 5 & (prefix == 0xc5 ? REX_R : 7)) | (second & 0x80 ? REX_W : 0);
	d->repeat = repeats[second & 3];
	d->vex_operand = dwarf_number((uint8_t)~second >> 3, !(second & 0x40));
}

static void read_opcode(struct decoder *d)
{
	uint8_t byte = cursor_u8(&d->cursor);

	for (; is_legacy_prefix(byte); byte = cursor_u8(&d->cursor)) {
		d->is_16_bit |= byte == 0x66;
		if (byte >= 0xf2)
			d->repeat = byte;
	}
	if ((byte & 0xf0) == 0x40) {
		d->rex = byte;
		d->is_16_bit &= !(byte & REX_W);
		byte = cursor_u8(&d->cursor);
	}
	if (byte == 0xc4 || byte == 0xc5 || byte == 0x62) {
		read_vector_prefix(d, byte);
		byte = cursor_u8(&d->cursor);
	} else if (byte == 0x0f) {
		byte = cursor_u8(&d->cursor);
		d->map = byte == 0x38 ? MAP_0F38 : byte == 0x3a ? MAP_0F3A : MAP_0F;
		if (d->map != MAP_0F)
			byte = cursor_u8(&d->cursor);
	}
	d->opcode = byte;
}

static char extended_form(const struct decoder *d)
{
	if (d->opcode == 0x7e && d->repeat) /* movq between vector registers */
		return 'm';
	if ((d->opcode == 0x2c || d->opcode == 0x2d) && !d->repeat)
		return 'm';
	if (d->is_vex && (d->opcode >> 4 == 4 || d->opcode >> 4 == 9)) /* operations on mask registers */
		return d->opcode == 0x93 ? 'r' : 'm';
	return extended_forms[d->opcode];
}

static char find_form(const struct decoder *d)
{
	switch (d->map) {
	case MAP_PLAIN:
		return (char)(d->is_vex ? '?' : plain_forms[d->opcode]);
	case MAP_0F:
		return extended_form(d);
	case MAP_0F38:
		return d->opcode >= 0xf0 && !(d->is_vex && d->opcode == 0xf3) ? 'r' : 'm';
	case MAP_0F3A:
		return (char)(d->opcode == 0xf0 ? 'R' : d->opcode >= 0x14 && d->opcode <= 0x17 ? 'W' : 'i');
	default:
		return 'm';
	}
}

static bool has_modrm(const struct decoder *d)
{
	return d->form != '.' && d->form != 'b' && d->form != 'z' && d->form != '*';
}

static void read_modrm(struct decoder *d)
{
	uint8_t modrm = cursor_u8(&d->cursor), mode = modrm >> 6, base = modrm & 7;
	bool has_index = false;

	d->extension = modrm >> 3 & 7;
	d->reg = dwarf_number(d->extension, d->rex & REX_R);
	if (mode == 3) {
		d->rm = dwarf_number(base, d->rex & REX_B);
		return;
	}
	d->is_pc_relative = mode == 0 && base == 5;
	if (base == 4) {
		uint8_t sib = cursor_u8(&d->cursor);

		has_index = (sib >> 3 & 7) != 4 || (d->rex & REX_X);
		base = sib & 7;
	}
	bool has_base = mode != 0 || base != 5;

	if (mode == 1)
		d->displacement = (int)(int8_t)cursor_u8(&d->cursor);
	else if (mode == 2 || !has_base)
		d->displacement = (int32_t)cursor_u32(&d->cursor);
	if (has_base && !has_index)
		d->base = dwarf_number(base, d->rex & REX_B);
}

static size_t immediate_size(const struct decoder *d)
{
	size_t full = d->is_16_bit ? 2 : 4;

	switch (d->form) {
	case 'b':
	case 'i':
	case 'R':
	case 'W':
		return 1;
	case 'z':
	case 'Q':
	case 'Z':
		return full;
	case '*':
		return d->opcode == 0xc2 ? 2 : d->opcode < 0xb0 || (d->rex & REX_W) ? 8 : full;
	default: /* test */
		if (d->map == MAP_PLAIN && (d->opcode & 0xfe) == 0xf6 && d->extension < 2)
			return d->opcode & 1 ? full : 1;
		return 0;
	}
}

static void read_immediate(struct decoder *d)
{
	size_t size = immediate_size(d);

	if (size == 1)
		d->immediate = (int)(int8_t)cursor_u8(&d->cursor);
	else if (size == 4)
		d->immediate = (int32_t)cursor_u32(&d->cursor);
	else /* no other size is that of a target or of a frame */
		cursor_take(&d->cursor, size);
}

static bool has_byte_operands(const struct decoder *d)
{
	if (d->map == MAP_0F)
		return d->opcode >> 4 == 9 || d->opcode == 0xb0 || d->opcode == 0xc0;
	return d->map == MAP_PLAIN &&
	       (d->opcode >> 3 == 0xb0 >> 3 ||
		(d->form != '.' && d->form != '*' && d->opcode != 0x8c && !(d->opcode & 1)));
}

static void clobber(struct decoder *d, uint8_t reg)
{
	/* Without REX, these four numbers are the second bytes of the first four registers. */
	static const uint8_t high_byte_owners[] = { [RSP] = RAX, [RBP] = RCX, [RSI] = RDX, [RDI] = RBX };

	if (reg == NO_REGISTER)
		return;
	if (!d->rex && reg >= RSI && reg <= RSP && has_byte_operands(d))
		reg = high_byte_owners[reg];
	d->out->clobbered |= 1U << reg;
}

static void clobber_operands(struct decoder *d)
{
	if (d->form == 'r' || d->form == 'R' || d->form == 'Q' || d->form == 'x')
		clobber(d, d->reg);
	if (d->form == 'w' || d->form == 'W' || d->form == 'Z' || d->form == 'x')
		clobber(d, d->rm);
}

static void branch(struct decoder *d, enum flow flow)
{
	d->out->flow = flow;
	d->out->has_target = true;
	d->out->target = d->out->size + d->immediate;
}

static void branch_on_condition(struct decoder *d)
{
	unsigned int condition = d->opcode & 15;

	branch(d, condition == 4   ? FLOW_BRANCH_IF_ZERO
		  : condition == 5 ? FLOW_BRANCH_UNLESS_ZERO
				   : FLOW_BRANCH);
}

static void push(struct decoder *d, uint8_t reg)
{
	instruction_add_effect(d->out, EFFECT_ADD, RSP, RSP, -8);
	if (reg != NO_REGISTER)
		instruction_add_effect(d->out, EFFECT_STORE, reg, RSP, 0);
}

static void pop(struct decoder *d, uint8_t reg)
{
	if (reg != NO_REGISTER)
		instruction_add_effect(d->out, EFFECT_LOAD, reg, RSP, 0);
	instruction_add_effect(d->out, EFFECT_ADD, RSP, RSP, 8);
}

/* The 64-bit moves and additions that frames are made with. False for any other instruction. */
static bool describe_word_operation(struct decoder *d)
{
	struct instruction *out = d->out;
	bool is_arithmetic = (d->opcode == 0x81 || d->opcode == 0x83) && d->immediate != INT32_MIN;

	if (d->rm == NO_REGISTER) {
		if (d->base == NO_REGISTER || (d->opcode != 0x89 && d->opcode != 0x8b && d->opcode != 0x8d))
			return false;
		instruction_add_effect(out,
				       d->opcode == 0x89   ? EFFECT_STORE
				       : d->opcode == 0x8b ? EFFECT_LOAD
							   : EFFECT_ADD,
				       d->reg, d->base, d->displacement);
	} else if (d->opcode == 0x89) {
		instruction_add_effect(out, EFFECT_ADD, d->rm, d->reg, 0);
	} else if (d->opcode == 0x8b) {
		instruction_add_effect(out, EFFECT_ADD, d->reg, d->rm, 0);
	} else if (is_arithmetic && (d->extension == 0 || d->extension == 5)) {
		instruction_add_effect(out, EFFECT_ADD, d->rm, d->rm,
				       (int32_t)(d->extension ? -d->immediate : d->immediate));
	} else if (d->opcode == 0xc7 && !d->extension) {
		instruction_add_effect(out, EFFECT_CONSTANT, d->rm, 0, (int32_t)d->immediate);
	} else {
		return false;
	}
	return true;
}

/* The opcodes that ModRM extends. False if it makes none that a program has. */
static bool describe_group(struct decoder *d)
{
	if (d->opcode < 0x84) {
		if (d->extension != 7) /* cmp */
			clobber(d, d->rm);
	} else if (d->opcode < 0xfe) {
		if (d->extension >= 4) /* multiplications and divisions */
			d->out->clobbered = 1 << RAX | 1 << RDX;
		else if (d->extension >= 2)
			clobber(d, d->rm);
	} else if (d->extension < 2) {
		clobber(d, d->rm);
	} else if (d->opcode == 0xfe || d->extension % 2) {
		return false;
	} else if (d->extension == 2) {
		d->out->flow = FLOW_CALL;
		d->out->called_register = d->rm == NO_REGISTER ? 0 : 1U << d->rm;
	} else if (d->extension == 4) {
		d->out->flow = d->is_pc_relative ? FLOW_LINKAGE_JUMP : FLOW_INDIRECT_JUMP;
	} else {
		push(d, d->rm);
	}
	return true;
}

static bool describe_flow(struct decoder *d)
{
	switch (d->opcode) {
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
		branch_on_condition(d);
		return true;
	case 0xe8:
		branch(d, FLOW_CALL);
		return true;
	case 0xe9:
	case 0xeb:
		branch(d, FLOW_JUMP);
		return true;
	case 0xc2:
	case 0xc3:
		d->out->flow = FLOW_RETURN;
		return true;
	case 0xcc:
	case 0xf4:
		d->out->flow = FLOW_TRAP;
		return true;
	default:
		return false;
	}
}

static bool describe_stack_operation(struct decoder *d, uint8_t reg)
{
	switch (d->opcode) {
	case 0x50 ... 0x57:
		push(d, reg);
		return true;
	case 0x68:
	case 0x6a:
	case 0x9c:
		push(d, NO_REGISTER);
		return true;
	case 0x58 ... 0x5f:
		pop(d, reg);
		return true;
	case 0x8f:
	case 0x9d:
		pop(d, d->rm);
		return true;
	case 0xc9: /* leave */
		instruction_add_effect(d->out, EFFECT_ADD, RSP, RBP, 0);
		pop(d, RBP);
		return true;
	default:
		return false;
	}
}

/* What the instructions with no ModRM write. cmp and test count too: too many does no harm here. */
static uint32_t implicit_clobbers(uint8_t opcode)
{
	switch (opcode) {
	case 0x99:
		return 1 << RDX;
	case 0xa4 ... 0xa7:
	case 0xaa ... 0xaf:
		return 1 << RAX | 1 << RCX | 1 << RSI | 1 << RDI;
	default:
		return 1 << RAX;
	}
}

static bool describe_plain(struct decoder *d)
{
	uint8_t reg = dwarf_number(d->opcode, d->rex & REX_B);

	if (describe_flow(d) || ((d->rex & REX_W) && describe_word_operation(d)))
		return true;
	if (describe_stack_operation(d, reg))
		return !d->is_16_bit && !d->extension;
	switch (d->opcode) {
	case 0x80 ... 0x83:
	case 0xf6 ... 0xf7:
	case 0xfe ... 0xff:
		return describe_group(d);
	case 0x90 ... 0x97:
		if (reg == RAX)
			d->out->flow = d->repeat ? FLOW_NEXT : FLOW_PADDING;
		else
			d->out->clobbered = 1U << RAX | 1U << reg;
		return true;
	case 0xb0 ... 0xbf: /* a system call's number is also set by way of al */
		if (reg == RAX)
			instruction_add_effect(d->out, EFFECT_CONSTANT, reg, 0, (int32_t)d->immediate);
		else
			clobber(d, reg);
		return true;
	default:
		if (!has_modrm(d))
			d->out->clobbered = implicit_clobbers(d->opcode);
		clobber_operands(d);
		return d->opcode || d->base != RAX || d->reg != RAX; /* zeros are filling, not an addition */
	}
}

static void describe_extended(struct decoder *d)
{
	if (d->opcode >> 4 == 8)
		branch_on_condition(d);
	else if (d->opcode == 0x05)
		d->out->flow = FLOW_SYSTEM_CALL;
	else if (d->opcode == 0x0b || d->opcode == 0xb9 || d->opcode == 0xff)
		d->out->flow = FLOW_TRAP;
	else if (d->opcode == 0x1f)
		d->out->flow = FLOW_PADDING;
	else if (d->opcode == 0xa2) /* cpuid */
		d->out->clobbered = 1 << RAX | 1 << RBX | 1 << RCX | 1 << RDX;
	else if (d->opcode == 0x01 || d->opcode == 0x31) /* rdtsc, xgetbv and their kin */
		d->out->clobbered = 1 << RAX | 1 << RCX | 1 << RDX;
	else if (d->opcode >> 3 == 0xc8 >> 3) /* bswap */
		clobber(d, dwarf_number(d->opcode, d->rex & REX_B));
	else if (d->opcode != 0xba || d->extension != 4) /* bt */
		clobber_operands(d);
}

bool decode_x86_64(const uint8_t *bytes, size_t size, struct instruction *out)
{
	struct decoder d = {
		.cursor = cursor_over(bytes, MIN(size, MAX_SIZE)),
		.out = out,
		.rm = NO_REGISTER,
		.base = NO_REGISTER,
	};

	read_opcode(&d);
	d.form = find_form(&d);
	if (d.form == '?')
		return false;
	if (has_modrm(&d))
		read_modrm(&d);
	read_immediate(&d);
	if (d.cursor.failed)
		return false;
	*out = (struct instruction){ .size = d.cursor.at - bytes };
	if (d.map == MAP_PLAIN)
		return describe_plain(&d);
	if (d.map == MAP_0F && !d.is_vex)
		describe_extended(&d);
	else
		clobber_operands(&d);
	/* mulx and the blsr family also write the operand in their prefix. */
	if (d.is_vex && d.map == MAP_0F38 && (d.opcode == 0xf3 || d.opcode == 0xf6))
		clobber(&d, d.vex_operand);
	return true;
}
