/*
 * Any bytes as a PHP's file, as the text of a function, and as damage to a PHP's frames and generated code.
 */
#include <assert.h>

#include "runtimes/php/code.h"
#include "runtimes/php/file.h"
#include "runtimes/php/versions.h"
#include "runtimes/php/walk.h"
#include "tests/fuzz/image.h"

#define API_8_4 20240924

extern const struct runtime php_runtime;

struct php {
	struct image image;
	const struct php_layout *layout;
	struct php_file file;
	uint64_t thread_pointer;
	uint64_t registers; /* of a frame in generated code: pc, the stack pointer and the frame pointer */
};

static uint64_t new_string(struct php *php, const char *text)
{
	uint64_t string = image_allocate(&php->image, 48);

	image_put(&php->image, string + php->layout->string_type, php->layout->string_type_value);
	image_put(&php->image, string + php->layout->string_length, strlen(text));
	image_put_text(&php->image, string + php->layout->string_data, text);
	return string;
}

static uint64_t new_internal(struct php *php, const char *name)
{
	uint64_t function = image_allocate(&php->image, PHP_FUNCTION_SIZE);

	image_put(&php->image, function + php->layout->function_type, php->layout->internal_type);
	image_put(&php->image, function + php->layout->function_name, new_string(php, name));
	return function;
}

/* Of a user function, which is at its second instruction. */
static uint64_t new_frame(struct php *php, const char *name, uint64_t caller, uint8_t opcode)
{
	const struct php_layout *layout = php->layout;
	uint64_t frame = image_allocate(&php->image, PHP_FRAME_SIZE);
	uint64_t function = image_allocate(&php->image, PHP_FUNCTION_SIZE);
	uint64_t instructions = image_allocate(&php->image, 2UL * PHP_INSTRUCTION_SIZE);

	image_put(&php->image, instructions + PHP_INSTRUCTION_SIZE + layout->instruction_opcode, opcode);
	image_put(&php->image, function + layout->function_type, layout->internal_type + 1);
	image_put(&php->image, function + layout->function_name, name ? new_string(php, name) : 0);
	image_put(&php->image, function + layout->function_file, new_string(php, "/a.php"));
	image_put(&php->image, function + layout->function_instructions, instructions);
	image_put(&php->image, function + layout->function_instruction_count, 2);
	image_put(&php->image, frame + layout->frame_function, function);
	image_put(&php->image, frame + layout->frame_instruction, instructions + PHP_INSTRUCTION_SIZE);
	image_put(&php->image, frame + layout->frame_call_info, 1U << layout->top_call_bit);
	image_put(&php->image, frame + layout->frame_previous, caller);
	return frame;
}

/* A file runs `outer`, which yields from `inner`, which makes a frameless call. Returns the last frame. */
static uint64_t add_frames(struct php *php)
{
	const struct php_layout *layout = php->layout;
	uint64_t outer = image_allocate(&php->image, layout->generator_placeholder + PHP_FRAME_SIZE);
	uint64_t inner = image_allocate(&php->image, layout->generator_placeholder);
	uint64_t placeholder = outer + layout->generator_placeholder;
	uint64_t last = new_frame(php, "inner", placeholder, layout->first_frameless_opcode);

	image_put(&php->image, placeholder + layout->frame_this, outer);
	image_put(&php->image, placeholder + layout->frame_previous, new_frame(php, NULL, 0, 0));
	image_put(&php->image, outer + layout->generator_frame, new_frame(php, "outer", 0, 0));
	image_put(&php->image, outer + layout->generator_parent, inner);
	image_put(&php->image, inner + layout->generator_frame, last);
	php->file.facts.frameless_functions_addr =
		image_word(&php->image, image_word(&php->image, new_internal(php, "strtr")));
	return last;
}

/* Of a thread-safe library, which has the longest way to them. */
static void add_globals(struct php *php, uint64_t frame)
{
	enum {
		OFFSET = 32
	};
	uint64_t block = image_allocate(&php->image, OFFSET + php->layout->globals_frame + 8);

	image_put(&php->image, block + OFFSET + php->layout->globals_frame, frame);
	php->thread_pointer = image_word(&php->image, block) + 8;
	php->file.thread_block.addend = -8;
	php->file.facts.is_thread_safe = true;
	php->file.facts.globals_slot_addr = image_word(&php->image, image_word(&php->image, OFFSET));
}

/* A compiled pattern, which a call through a register has entered. */
static void add_generated_code(struct php *php)
{
	uint64_t code = image_allocate(&php->image, 32);
	uint64_t after_call = image_word(&php->image, 0xd0ffULL << 48) + 8;
	uint64_t stack = image_allocate(&php->image, 64);

	image_put(&php->image, code, 0x5555415641574153);
	image_put(&php->image, code + 11, 0x10ec8348);
	image_put(&php->image, stack + 56, after_call);
	php->registers = image_word(&php->image, code + 16);
	image_word(&php->image, stack);
	image_word(&php->image, stack + 48);
	php->file.facts.loop_rule = (struct unwind_rule){
		.kind = UNWIND_CFA, .cfa_register = REGISTER_SP, .cfa_offset = 64, .return_offset = -8
	};
}

static bool step(runtime_host *host, const struct php *php)
{
	host->state.pc = runtime_word(host, php->registers);
	host->state.registers[REGISTER_SP] = runtime_word(host, php->registers + 8);
	host->state.registers[REGISTER_FP] = runtime_word(host, php->registers + 16);
	host->state.known = UINT32_MAX;
	host->runtime.rule.kind = UNWIND_NONE;

	enum walk_stop stop = php_find_rule(host);

	assert(stop || host->runtime.rule.kind == UNWIND_CFA);
	return !stop;
}

static void add_name(struct buffer *names, const void *bytes, size_t size)
{
	struct runtime_code code;

	if (!php_parse_code(bytes, size, &code))
		return;
	assert(code.name[0]);
	buffer_printf(names, "%s;", code.name);
	free_names(&code, &(runtime_call_list){ 0 });
}

static void walk(struct php *php, bool is_damaged)
{
	AUTO_FREE runtime_host *host = NEW(runtime_host);
	struct target_memory memory = { .host = &php->image.host };
	struct stack_memory stack = { .live = &memory };
	struct runtime_file file = { .facts = &php->file };
	struct runtime_instance instance = { .file = &file, .description.code_end = UINT64_MAX };
	CLEANUP(buffer_free) struct buffer names = { 0 };

	php_runtime.attach(&instance);
	php_runtime.prepare(&instance, &memory, NULL);
	host->memory = &memory;
	host->stack = &stack;
	host->runtime.description = instance.description;
	host->runtime.thread_pointer = php->thread_pointer;
	php_add_frames(host);
	for (struct cursor sent = cursor_over(host->attachments.data, host->attachments.len);
	     cursor_left(&sent);) {
		const struct attachment_record *header = (const void *)cursor_take(&sent, sizeof(*header));

		add_name(&names, cursor_take(&sent, header->size), header->size);
	}
	assert(is_damaged || (names.data && !strcmp((char *)names.data, "strtr;inner;outer;a.php;")));
	assert(step(host, php) || is_damaged || PHP_IS_ARM64);

	php_runtime.note_shared_code(&instance, IMAGE_BASE, IMAGE_BASE + IMAGE_BYTES);
	host->runtime.description = instance.description;
	assert(step(host, php) || is_damaged || PHP_IS_ARM64);
	host->runtime.native.watched = host->state;
	host->runtime.native.watched_kind = instance.description.kind + 1;
	php_add_frames(host);
	buffer_free(&host->attachments);
	target_memory_free(&memory);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct php php = { EMPTY_IMAGE, .layout = &php_version(API_8_4)->layout };
	CLEANUP(buffer_free) struct buffer names = { 0 };

	recognise_bytes(&php_runtime, bytes, size);
	add_name(&names, bytes, MIN(size, sizeof(struct php_code)));
	php.file.facts.layout = *php.layout;
	add_globals(&php, add_frames(&php));
	add_generated_code(&php);
	image_damage(&php.image, bytes, size);
	walk(&php, size >= 4);
	return 0;
}
