/* Node exports constants for debuggers, whose names start with v8dbg_. They give every instance type, but
 * only some offsets, and other ones in each version. So the offsets are listed here. */
#include "runtimes/v8/versions.h"

#include <string.h>

#include "base/text.h"
#include "object/elf_symbols.h"

#define DEOPT_ITEM(index) (V8_ARRAY_DATA + 8 * (index))

/* clang-format off */
static const struct {
	struct v8_version version;
	struct v8_layout layout;
} versions[] = {
	{ { 10, 2 }, { /* Node 18 */
		.function_shared = 24, .shared_name = 16, .shared_script = 32, .shared_literal_id = 52,
		.scope_locals = 32, .bytecode_positions = 32, .baseline_kind = 11,
		.code_data = 16, .code_positions = 24, .code_flags = 48, .code_size = 40,
		.deopt_literals = DEOPT_ITEM(2), .deopt_id = DEOPT_ITEM(5), .deopt_shared = DEOPT_ITEM(6),
		.deopt_inlinings = DEOPT_ITEM(7) } },
	{ { 11, 3 }, { /* Node 20 */
		.function_shared = 24, .shared_name = 16, .shared_script = 32, .shared_literal_id = 52,
		.scope_locals = 32, .bytecode_positions = 32, .baseline_kind = 11,
		.stream_code = 8, .code_data = 16, .code_positions = 24, .code_flags = 48, .code_size = 56,
		.deopt_literals = DEOPT_ITEM(2), .deopt_id = DEOPT_ITEM(5), .deopt_shared = DEOPT_ITEM(6),
		.deopt_inlinings = DEOPT_ITEM(7) } },
	{ { 12, 4 }, { /* Node 22 */
		.function_shared = 32, .shared_name = 16, .shared_script = 32, .shared_literal_id = 52,
		.scope_locals = 32, .bytecode_positions = 24, .baseline_kind = 10,
		.stream_code = 8, .code_data = 8, .code_positions = 16, .code_flags = 48, .code_size = 52,
		.safepoint_count = 0, .operand_counts = "5333213432103311111111111111111101111121",
		.deopt_literals = DEOPT_ITEM(2), .deopt_id = DEOPT_ITEM(5), .deopt_shared = DEOPT_ITEM(6),
		.deopt_inlinings = DEOPT_ITEM(7) } },
	{ { 13, 6 }, { /* Node 24 */
		.function_shared = 32, .shared_name = 24, .shared_script = 40, .shared_literal_id = 60,
		.scope_locals = 48, .scope_start = 32, .bytecode_positions = 24, .baseline_kind = 10,
		.stream_code = 8, .code_data = 8, .code_positions = 16, .code_flags = 52, .code_size = 56,
		.safepoint_count = 4, .operand_counts = "643321343331003311101111111111111111101111121",
		.deopt_literals = DEOPT_ITEM(3), .deopt_id = DEOPT_ITEM(6), .deopt_shared = DEOPT_ITEM(7),
		.deopt_inlinings = DEOPT_ITEM(8) } },
};
/* clang-format on */

#define CONSTANTS(X)                                                                          \
	X(major, "_ZN2v88internal7Version6major_E")                                           \
	X(minor, "_ZN2v88internal7Version6minor_E")                                           \
	X(tagged_size, "v8dbg_TaggedSize")                                                    \
	X(code_header, "v8dbg_class_Code__instruction_start__uintptr_t")                      \
	X(stream_header, "v8dbg_class_InstructionStream__instruction_start__uintptr_t")       \
	X(bytecode_data, "v8dbg_class_BytecodeArray__data__uintptr_t")                        \
	X(stream, "v8dbg_type_InstructionStream__INSTRUCTION_STREAM_TYPE")                    \
	X(code, "v8dbg_type_Code__CODE_TYPE")                                                 \
	X(shared, "v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE")                 \
	X(wrapper, "v8dbg_type_SharedFunctionInfoWrapper__SHARED_FUNCTION_INFO_WRAPPER_TYPE") \
	X(scope, "v8dbg_type_ScopeInfo__SCOPE_INFO_TYPE")                                     \
	X(script, "v8dbg_type_Script__SCRIPT_TYPE")                                           \
	X(debug_info, "v8dbg_type_DebugInfo__DEBUG_INFO_TYPE")                                \
	X(oddball, "v8dbg_type_Oddball__ODDBALL_TYPE")                                        \
	X(bytecode, "v8dbg_type_BytecodeArray__BYTECODE_ARRAY_TYPE")                          \
	X(byte_array, "v8dbg_type_ByteArray__BYTE_ARRAY_TYPE")                                \
	X(trusted_byte_array, "v8dbg_type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE")         \
	X(interpreter_data, "v8dbg_type_InterpreterData__INTERPRETER_DATA_TYPE")

#define FIELD(field, symbol_name) uint32_t field;

/* 0 for those that the file lacks. */
struct constants {
	struct object *object;
	CONSTANTS(FIELD)
};

#define TAKE_CONSTANT(field, symbol_name)       \
	if (!strcmp(symbol->name, symbol_name)) \
		object_read(constants->object, symbol->elf_addr, &constants->field, sizeof(uint32_t));

static void note_constant(void *context, const struct elf_symbol *symbol)
{
	struct constants *constants = context;

	if (symbol->is_function)
		return;
	CONSTANTS(TAKE_CONSTANT)
}

static void take_constants(const struct constants *constants, struct v8_layout *layout)
{
	layout->stream_size = layout->stream_code ? constants->stream_header : constants->code_header;
	layout->stream_type = layout->stream_code ? constants->stream : constants->code;
	layout->bytecode_data = constants->bytecode_data;
	layout->code_type = constants->code;
	layout->shared_type = constants->shared;
	layout->wrapper_type = constants->wrapper;
	layout->oddball_type = constants->oddball;
	layout->scope_type = constants->scope;
	layout->script_type = constants->script;
	layout->debug_info_type = constants->debug_info;
	layout->bytecode_type = constants->bytecode;
	layout->positions_type = constants->trusted_byte_array ?: constants->byte_array;
	layout->interpreter_data_type = constants->interpreter_data;
}

bool v8_layout_find(struct object *object, struct v8_version *version, struct v8_layout *layout)
{
	struct constants constants = { .object = object };

	elf_symbols_each(object, note_constant, &constants);
	*version = (struct v8_version){ constants.major, constants.minor };
	for (size_t i = 0; i < ARRAY_LEN(versions); i++) {
		if (memcmp(&versions[i].version, version, sizeof(*version)) != 0)
			continue;
		*layout = versions[i].layout;
		take_constants(&constants, layout);
		/* A build that compresses pointers has other layouts throughout. */
		return constants.tagged_size == sizeof(uint64_t) && layout->stream_size &&
		       layout->stream_type;
	}
	return false;
}
