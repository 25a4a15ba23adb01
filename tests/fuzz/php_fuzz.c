/* Any bytes as a PHP's file, as the text of a function, and as damage to a PHP's frames and generated code.
 */
#include <assert.h>

#include "runtimes/php/code.h"
#include "runtimes/php/file.h"
#include "runtimes/php/versions.h"
#include "runtimes/php/walk.h"
#include "tests/fuzz/target_support.h"

#define BASE 0x10000
#define IMAGE_BYTES 16384
#define MAX_OBJECTS 48
#define API_8_4 20240924

extern const struct runtime php_runtime;

struct image {
	struct host host;
	const struct php_layout *layout;
	uint8_t bytes[IMAGE_BYTES];
	size_t used;
	size_t starts[MAX_OBJECTS];
	size_t count;

	struct php_file file;
	uint64_t thread_pointer;
	uint64_t registers; /* of a frame in generated code: pc, the stack pointer and the frame pointer */
};

static size_t read_image(const struct host *host, uint32_t tid __attribute__((unused)), uint64_t runtime_addr,
			 void *bytes, size_t size)
{
	uint64_t offset = runtime_addr - BASE;

	if (offset >= IMAGE_BYTES)
		return 0;
	size = MIN(size, IMAGE_BYTES - offset);
	memcpy(bytes, ((const struct image *)host)->bytes + offset, size);
	return size;
}

static uint64_t allocate(struct image *image, size_t size)
{
	assert(image->count < MAX_OBJECTS && image->used + size <= IMAGE_BYTES);
	image->starts[image->count++] = image->used;
	image->used += size;
	return BASE + image->used - size;
}

/* Adds the bits, so that fields may share a word. */
static void put(struct image *image, uint64_t address, uint64_t value)
{
	for (uint8_t *byte = image->bytes + (address - BASE); value; value >>= 8)
		*byte++ |= value;
}

static uint64_t new_word(struct image *image, uint64_t value)
{
	uint64_t word = allocate(image, 8);

	put(image, word, value);
	return word;
}

static uint64_t new_string(struct image *image, const char *text)
{
	uint64_t string = allocate(image, 48);

	put(image, string + image->layout->string_type, image->layout->string_type_value);
	put(image, string + image->layout->string_length, strlen(text));
	memcpy(image->bytes + (string - BASE) + image->layout->string_data, text, strlen(text) + 1);
	return string;
}

static uint64_t new_internal(struct image *image, const char *name)
{
	uint64_t function = allocate(image, PHP_FUNCTION_SIZE);

	put(image, function + image->layout->function_type, image->layout->internal_type);
	put(image, function + image->layout->function_name, new_string(image, name));
	return function;
}

/* Of a user function, which is at its second instruction. */
static uint64_t new_frame(struct image *image, const char *name, uint64_t caller, uint8_t opcode)
{
	const struct php_layout *layout = image->layout;
	uint64_t frame = allocate(image, PHP_FRAME_SIZE);
	uint64_t function = allocate(image, PHP_FUNCTION_SIZE);
	uint64_t instructions = allocate(image, 2UL * PHP_INSTRUCTION_SIZE);

	put(image, instructions + PHP_INSTRUCTION_SIZE + layout->instruction_opcode, opcode);
	put(image, function + layout->function_type, layout->internal_type + 1);
	put(image, function + layout->function_name, name ? new_string(image, name) : 0);
	put(image, function + layout->function_file, new_string(image, "/a.php"));
	put(image, function + layout->function_instructions, instructions);
	put(image, function + layout->function_instruction_count, 2);
	put(image, frame + layout->frame_function, function);
	put(image, frame + layout->frame_instruction, instructions + PHP_INSTRUCTION_SIZE);
	put(image, frame + layout->frame_call_info, 1U << layout->top_call_bit);
	put(image, frame + layout->frame_previous, caller);
	return frame;
}

/* A file runs `outer`, which yields from `inner`, which makes a frameless call. Returns the last frame. */
static uint64_t add_frames(struct image *image)
{
	const struct php_layout *layout = image->layout;
	uint64_t outer = allocate(image, layout->generator_placeholder + PHP_FRAME_SIZE);
	uint64_t inner = allocate(image, layout->generator_placeholder);
	uint64_t placeholder = outer + layout->generator_placeholder;
	uint64_t last = new_frame(image, "inner", placeholder, layout->first_frameless_opcode);

	put(image, placeholder + layout->frame_this, outer);
	put(image, placeholder + layout->frame_previous, new_frame(image, NULL, 0, 0));
	put(image, outer + layout->generator_frame, new_frame(image, "outer", 0, 0));
	put(image, outer + layout->generator_parent, inner);
	put(image, inner + layout->generator_frame, last);
	image->file.facts.frameless_functions_addr =
		new_word(image, new_word(image, new_internal(image, "strtr")));
	return last;
}

/* Of a thread-safe library, which has the longest way to them. */
static void add_globals(struct image *image, uint64_t frame)
{
	enum {
		OFFSET = 32
	};
	uint64_t block = allocate(image, OFFSET + image->layout->globals_frame + 8);

	put(image, block + OFFSET + image->layout->globals_frame, frame);
	image->thread_pointer = new_word(image, block) + 8;
	image->file.thread_block.addend = -8;
	image->file.facts.is_thread_safe = true;
	image->file.facts.globals_slot_addr = new_word(image, new_word(image, OFFSET));
}

/* A compiled pattern, which a call through a register has entered. */
static void add_generated_code(struct image *image)
{
	uint64_t code = allocate(image, 32);
	uint64_t after_call = new_word(image, 0xd0ffULL << 48) + 8;
	uint64_t stack = allocate(image, 64);

	put(image, code, 0x5555415641574153);
	put(image, code + 11, 0x10ec8348);
	put(image, stack + 56, after_call);
	image->registers = new_word(image, code + 16);
	new_word(image, stack);
	new_word(image, stack + 48);
	image->file.facts.loop_rule = (struct unwind_rule){
		.kind = UNWIND_CFA, .cfa_register = REGISTER_SP, .cfa_offset = 64, .return_offset = -8
	};
}

static bool step(runtime_host *host, const struct image *image)
{
	host->state.pc = runtime_word(host, image->registers);
	host->state.registers[REGISTER_SP] = runtime_word(host, image->registers + 8);
	host->state.registers[REGISTER_FP] = runtime_word(host, image->registers + 16);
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

static void walk(struct image *image, bool is_damaged)
{
	AUTO_FREE runtime_host *host = NEW(runtime_host);
	struct target_memory memory = { .host = &image->host };
	struct stack_memory stack = { .live = &memory };
	struct runtime_file file = { .facts = &image->file };
	struct runtime_instance instance = { .file = &file, .description.code_end = UINT64_MAX };
	CLEANUP(buffer_free) struct buffer names = { 0 };

	php_runtime.attach(&instance);
	php_runtime.prepare(&instance, &memory, NULL);
	host->memory = &memory;
	host->stack = &stack;
	host->runtime.description = instance.description;
	host->runtime.thread_pointer = image->thread_pointer;
	php_add_frames(host);
	for (struct cursor sent = cursor_over(host->attachments.data, host->attachments.len);
	     cursor_left(&sent);) {
		const struct attachment_record *header = (const void *)cursor_take(&sent, sizeof(*header));

		add_name(&names, cursor_take(&sent, header->size), header->size);
	}
	assert(is_damaged || (names.data && !strcmp((char *)names.data, "strtr;inner;outer;a.php;")));
	assert(step(host, image) || is_damaged || PHP_IS_ARM64);

	php_runtime.note_shared_code(&instance, BASE, BASE + IMAGE_BYTES);
	host->runtime.description = instance.description;
	assert(step(host, image) || is_damaged || PHP_IS_ARM64);
	host->runtime.native.watched = host->state;
	host->runtime.native.watched_kind = instance.description.kind + 1;
	php_add_frames(host);
	buffer_free(&host->attachments);
	target_memory_free(&memory);
}

static void read_file(const uint8_t *bytes, size_t size)
{
	struct object *object = NULL;
	struct runtime_file file = { 0 };

	error_free(object_open_image(bytes, size, &object));
	if (!object)
		return;
	if (php_recognise(object, "php", &file))
		assert(!file.problem != !file.facts);
	free(file.facts);
	object_free(object);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct image image = { .host = { .clock_ns = stopped_clock, .read_memory = read_image },
			       .layout = &php_version(API_8_4)->layout };
	CLEANUP(buffer_free) struct buffer names = { 0 };

	read_file(bytes, size);
	add_name(&names, bytes, MIN(size, sizeof(struct php_code)));
	image.file.facts.layout = *image.layout;
	add_globals(&image, add_frames(&image));
	add_generated_code(&image);
	damage(image.bytes, IMAGE_BYTES, image.starts, image.count, bytes, size);
	walk(&image, size >= 4);
	return 0;
}
