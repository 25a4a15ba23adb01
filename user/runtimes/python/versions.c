#include "runtimes/python/versions.h"

#include "base/alloc.h"

/* The same on x86-64 and arm64. */
static const struct python_version versions[] = {
{ .minor = 11, .layout = { .runtime_interpreters = 40, .interpreter_next = 0, .interpreter_threads = 16, .thread_next = 8, .thread_id = 152, .thread_frame = 56, .c_frame_current = 8, .c_frame_previous = 16, .frame_code = 32, .frame_instruction = 56, .has_c_frames = 1, .frame_previous = 48, .frame_owner = 69, .code_name = 128, .code_file = 112, .code_lines = 136, .code_first_line = 72, .code_bytecode = 184, .object_size = 16, .bytes_data = 32, .string_length = 16, .string_state = 32, .string_ascii_data = 48, .string_wide_data = 72, }, .calling_operations = { 0x400000, 0x820200000003f30d, 0x84000006000, 0 }, },
{ .minor = 12, .layout = { .runtime_interpreters = 40, .interpreter_next = 0, .interpreter_threads = 72, .thread_next = 8, .thread_id = 136, .thread_frame = 56, .c_frame_current = 0, .c_frame_previous = 8, .frame_code = 0, .frame_instruction = 56, .has_c_frames = 1, .frame_previous = 8, .frame_owner = 70, .entry_owner = 3, .code_name = 128, .code_file = 112, .code_lines = 136, .code_first_line = 68, .code_bytecode = 192, .object_size = 16, .bytes_data = 32, .string_length = 16, .string_state = 32, .string_ascii_data = 40, .string_wide_data = 56, }, .calling_operations = { 0x101ffc420000000, 0, 0x80000004000, 0x12000000000000 }, },
{ .minor = 13, .layout = { .runtime_interpreters = 632, .interpreter_next = 7264, .interpreter_threads = 7344, .thread_next = 8, .thread_id = 152, .thread_frame = 72, .frame_code = 0, .frame_instruction = 56, .frame_previous = 8, .frame_owner = 70, .entry_owner = 3, .code_name = 128, .code_file = 112, .code_lines = 136, .code_first_line = 68, .code_bytecode = 200, .object_size = 16, .bytes_data = 32, .string_length = 16, .string_state = 32, .string_ascii_data = 40, .string_wide_data = 56, }, .stated_at = { .runtime_interpreters = 40, .interpreter_next = 64, .interpreter_threads = 72, .thread_next = 168, .thread_id = 192, .thread_frame = 184, .frame_previous = 232, .frame_code = 240, .frame_instruction = 248, .frame_owner = 264, .code_name = 296, .code_file = 280, .code_lines = 304, .code_first_line = 312, .code_bytecode = 344, .object_size = 520, .bytes_data = 528, .string_length = 552, .string_state = 544, .string_ascii_data = 560, }, .free_threaded_at = 16, .calling_operations = { 0x260000000000000, 0, 0x39ffe000000000, 0x70000000000000 }, },
};

const struct python_version *python_version(unsigned int minor)
{
	for (size_t i = 0; i < ARRAY_LEN(versions); i++)
		if (versions[i].minor == minor)
			return &versions[i];
	return NULL;
}
