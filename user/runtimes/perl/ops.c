#include "runtimes/perl/ops.h"

#include <string.h>

#include "object/exports.h"
#include "unwind/infer/instruction.h"
#include "unwind/unwinder.h"

#define MAX_OP_NAME 24
#define MAX_DECODED_BYTES 128
#define MIN_JUMP_BUFFER_BYTES 200

/* Each name has a space on both sides. Native code calls a sub with an op of its own, which may be "null". */
static const char entering[] = " null entersub method method_named nextstate dbstate enterwrite ";
static const char leaving[] = " leavesub leavesublv leaveeval leavewrite return goto ";

/* Those that take time or wait. Others are a step of the program, like an addition. */
static const char *const built_in_ops[][2] = {
	{ "accept" },
	{ "backtick", "readpipe" },
	{ "close" },
	{ "connect" },
	{ "crypt" },
	{ "dofile", "do" },
	{ "entereval", "eval" },
	{ "flock" },
	{ "fork" },
	{ "getc" },
	{ "glob" },
	{ "join" },
	{ "lstat" },
	{ "match" },
	{ "open" },
	{ "pack" },
	{ "print" },
	{ "prtf", "printf" },
	{ "rcatline", "readline" },
	{ "read" },
	{ "readdir" },
	{ "readline" },
	{ "recv" },
	{ "regcomp" },
	{ "require" },
	{ "say" },
	{ "send" },
	{ "sleep" },
	{ "sort" },
	{ "split" },
	{ "sprintf" },
	{ "sselect", "select" },
	{ "stat" },
	{ "subst" },
	{ "substcont", "subst" },
	{ "sysread" },
	{ "system" },
	{ "syswrite" },
	{ "trans", "tr" },
	{ "unpack" },
	{ "wait" },
	{ "waitpid" },
};

static bool is_listed(const char *list, const char *name)
{
	AUTO_FREE char *word = xasprintf(" %s ", name);

	return strstr(list, word);
}

static const char *built_in_name(const char *op_name)
{
	for (size_t i = 0; i < ARRAY_LEN(built_in_ops); i++)
		if (!strcmp(built_in_ops[i][0], op_name))
			return built_in_ops[i][1] ?: built_in_ops[i][0];
	return NULL;
}

static uint64_t class_of(const char *name)
{
	return built_in_name(name)         ? PERL_OP_BUILT_IN
	       : is_listed(entering, name) ? PERL_OP_ENTERS
	       : is_listed(leaving, name)  ? PERL_OP_LEAVES
					   : PERL_OP_PLAIN;
}

typedef VEC(struct instruction) instruction_list;

/* The first instructions of a function. Each target becomes an ELF address. */
static instruction_list decode_start(struct object *object, struct unwinder *unwinder, uint64_t start)
{
	const struct machine *machine = machine_find(object_facts(object)->machine);
	uint8_t bytes[MAX_DECODED_BYTES];
	size_t size = object_read(object, start, bytes,
				  MIN(sizeof(bytes), unwinder_function_size(unwinder, start)));
	instruction_list decoded = { 0 };
	struct instruction instruction;

	for (size_t at = 0;
	     machine && at < size && instruction_decode(machine, bytes + at, size - at, &instruction);
	     at += instruction.size) {
		instruction.target += start + at;
		VEC_PUSH(&decoded, instruction);
	}
	return decoded;
}

static bool makes_room_for_jump_buffer(struct object *object, struct unwinder *unwinder, uint64_t start)
{
	instruction_list decoded = decode_start(object, unwinder, start);
	bool makes_room = false;

	VEC_EACH(instruction, &decoded)
		for (size_t i = 0; i < instruction->effect_count; i++)
			makes_room |= instruction->effects[i].kind == EFFECT_ADD &&
				      instruction->effects[i].number <= -MIN_JUMP_BUFFER_BYTES;
	VEC_FREE(&decoded);
	return makes_room;
}

/*
 * An `eval` under native code goes on in another call of the loop, so that it has a jump buffer to die to.
 * The function that does this, S_docatch(), has no symbol. Of those that the op calls, it alone has such a
 * buffer.
 */
static void find_docatch(struct object *object, uint64_t entertry, struct runtime_file *found)
{
	struct unwinder *unwinder = unwinder_new(object);
	instruction_list decoded = decode_start(object, unwinder, entertry);

	VEC_EACH(instruction, &decoded) {
		if (instruction->has_target &&
		    makes_room_for_jump_buffer(object, unwinder, instruction->target)) {
			found->relay_elf_addr = instruction->target;
			found->relay_size = unwinder_function_size(unwinder, instruction->target);
			break;
		}
	}
	VEC_FREE(&decoded);
	unwinder_free(unwinder);
}

bool perl_read_ops(struct object *object, struct perl_facts *facts, const char *built_ins[PERL_OP_TYPES],
		   struct runtime_file *found)
{
	uint64_t names[PERL_OP_TYPES];
	uint64_t functions[PERL_OP_TYPES];
	size_t name_count = exports_read_pointers(object, "PL_op_name", names, PERL_OP_TYPES);
	size_t function_count = exports_read_pointers(object, "PL_ppaddr", functions, PERL_OP_TYPES);
	bool has_entertry = false;

	for (size_t type = 0; type < MIN(name_count, function_count); type++) {
		char name[MAX_OP_NAME + 1] = { 0 };

		object_read(object, names[type], name, MAX_OP_NAME);
		built_ins[type] = built_in_name(name);
		facts->op_classes[type / PERL_OP_CLASSES_PER_WORD] |= class_of(name)
								      << type % PERL_OP_CLASSES_PER_WORD * 2;
		if (!has_entertry && (has_entertry = !strcmp(name, "entertry")))
			find_docatch(object, functions[type], found);
	}
	return has_entertry;
}
