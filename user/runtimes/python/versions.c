#include "runtimes/python/versions.h"

#include "base/alloc.h"

/* These serve arm64 too. Only the GIL is larger there, and its futexes are all within this size. */
/* clang-format off */
static const struct python_version versions[] = {
	{ .layout = { .minor = 8, .runtime_interpreters = 32, .runtime_gil = 1152,
	  .interpreter_next = 0, .interpreter_threads = 8, .interpreter_modules = 56,
	  .gil_holder = 8, .gil_locked = 16, .gil_size = 208, .thread_next = 8, .thread_id = 176,
	  .thread_serial = 256, .thread_frame = 24, .frame_previous = 24, .frame_code = 32,
	  .frame_instruction = 104, .code_name = 112, .code_file = 104, .code_lines = 120,
	  .code_first_line = 40, .code_bytecode = 48, .object_type = 8, .object_size = 16,
	  .bytes_data = 32, .string_length = 16, .string_state = 32, .string_width_bit = 2,
	  .string_ascii_data = 48, .string_wide_data = 72, .type_flags = 168, .type_basic_size = 32,
	  .type_dict_offset = 288, .type_shared_keys = 872, .dict_keys = 32, .dict_values = 40,
	  .module_dict = 16, .keys_size = 8, .keys_count = 32, .keys_indices = 40 },
	  .calling_operations = { 0, 0, 0x200006008, 0 }, .inline_calls = { 0, 0, 0, 0 } },

	{ .layout = { .minor = 9, .runtime_interpreters = 32, .runtime_gil = 352,
	  .interpreter_next = 0, .interpreter_threads = 8, .interpreter_modules = 856,
	  .gil_holder = 8, .gil_locked = 16, .gil_size = 208, .thread_next = 8, .thread_id = 176,
	  .thread_serial = 256, .thread_frame = 24, .frame_previous = 24, .frame_code = 32,
	  .frame_instruction = 104, .code_name = 112, .code_file = 104, .code_lines = 120,
	  .code_first_line = 40, .code_bytecode = 48, .object_type = 8, .object_size = 16,
	  .bytes_data = 32, .string_length = 16, .string_state = 32, .string_width_bit = 2,
	  .string_ascii_data = 48, .string_wide_data = 72, .type_flags = 168, .type_basic_size = 32,
	  .type_dict_offset = 288, .type_shared_keys = 864, .dict_keys = 32, .dict_values = 40,
	  .module_dict = 16, .keys_size = 8, .keys_count = 32, .keys_indices = 40 },
	  .calling_operations = { 0, 0, 0x200006008, 0 }, .inline_calls = { 0, 0, 0, 0 } },

	{ .layout = { .minor = 10, .runtime_interpreters = 32, .runtime_gil = 352,
	  .interpreter_next = 0, .interpreter_threads = 8, .interpreter_modules = 856,
	  .gil_holder = 8, .gil_locked = 16, .gil_size = 208, .thread_next = 8, .thread_id = 176,
	  .thread_serial = 256, .thread_frame = 24, .thread_c_frame = 48, .c_frame_previous = 8,
	  .frame_previous = 24, .frame_code = 32, .frame_instruction = 96, .code_name = 112,
	  .code_file = 104, .code_lines = 120, .code_first_line = 40, .code_bytecode = 48,
	  .object_type = 8, .object_size = 16, .bytes_data = 32, .string_length = 16,
	  .string_state = 32, .string_width_bit = 2, .string_ascii_data = 48, .string_wide_data = 72,
	  .type_flags = 168, .type_basic_size = 32, .type_dict_offset = 288, .type_shared_keys = 872,
	  .dict_keys = 32, .dict_values = 40, .module_dict = 16, .keys_size = 8, .keys_count = 32,
	  .keys_indices = 40 }, .calling_operations = { 0, 0, 0x200006008, 0 }, .inline_calls = {
	  0, 0, 0, 0 } },

	{ .layout = { .minor = 11, .runtime_interpreters = 40, .runtime_gil = 360,
	  .interpreter_next = 0, .interpreter_threads = 16, .interpreter_modules = 888,
	  .gil_holder = 8, .gil_locked = 16, .gil_size = 208, .thread_next = 8, .thread_id = 152,
	  .thread_serial = 240, .thread_c_frame = 56, .c_frame_previous = 16, .c_frame_current = 8,
	  .frame_previous = 48, .frame_code = 32, .frame_instruction = 56, .code_name = 128,
	  .code_file = 112, .code_lines = 136, .code_first_line = 72, .code_bytecode = 184,
	  .object_type = 8, .object_size = 16, .bytes_data = 32, .string_length = 16,
	  .string_state = 32, .string_width_bit = 2, .string_ascii_data = 48, .string_wide_data = 72,
	  .type_flags = 168, .type_basic_size = 32, .type_dict_offset = 288, .type_shared_keys = 872,
	  .dict_keys = 32, .dict_values = 40, .module_dict = 16, .keys_size = 9, .keys_kind = 10,
	  .keys_count = 24, .keys_indices = 32, .values_items = 0, .before_dict = 24,
	  .before_values = 32 }, .calling_operations = { 0x1c00000, 0x820200000003f30f,
	  0x8400000e000, 0 }, .inline_calls = { 0x1800000, 0x2, 0x8000, 0 } },

	{ .layout = { .minor = 12, .runtime_interpreters = 40, .runtime_trampolines = 1960,
	  .interpreter_gil = 384, .interpreter_next = 0, .interpreter_threads = 72,
	  .interpreter_modules = 944, .gil_holder = 8, .gil_locked = 16, .gil_size = 208,
	  .thread_next = 8, .thread_id = 136, .thread_serial = 224, .thread_c_frame = 56,
	  .c_frame_previous = 8, .c_frame_current = 0, .frame_previous = 8, .frame_code = 0,
	  .frame_instruction = 56, .frame_owner = 70, .entry_owner = 3, .code_name = 128,
	  .code_file = 112, .code_lines = 136, .code_first_line = 68, .code_bytecode = 192,
	  .object_type = 8, .object_size = 16, .bytes_data = 32, .string_length = 16,
	  .string_state = 32, .string_width_bit = 2, .string_ascii_data = 40, .string_wide_data = 56,
	  .type_flags = 168, .type_basic_size = 32, .type_dict_offset = 288, .type_shared_keys = 880,
	  .dict_keys = 32, .dict_values = 40, .module_dict = 16, .keys_size = 9, .keys_kind = 10,
	  .keys_count = 24, .keys_indices = 32, .values_items = 0, .before_dict = 24 },
	  .calling_operations = { 0x101ffc431800000, 0, 0x80000004000, 0x12000000000000 },
	  .inline_calls = { 0x11800000, 0, 0, 0 } },

	{ .layout = { .minor = 13, .runtime_interpreters = 632, .runtime_trampolines = 2576,
	  .interpreter_gil = 16, .interpreter_next = 7264, .interpreter_threads = 7344,
	  .interpreter_modules = 7656, .gil_holder = 8, .gil_locked = 16, .gil_size = 208,
	  .thread_next = 8, .thread_id = 152, .thread_serial = 224, .thread_frame = 72,
	  .frame_previous = 8, .frame_code = 0, .frame_instruction = 56, .frame_owner = 70,
	  .entry_owner = 3, .code_name = 128, .code_file = 112, .code_lines = 136,
	  .code_first_line = 68, .code_bytecode = 200, .object_type = 8, .object_size = 16,
	  .bytes_data = 32, .string_length = 16, .string_state = 32, .string_width_bit = 2,
	  .string_ascii_data = 40, .string_wide_data = 56, .type_flags = 168, .type_basic_size = 32,
	  .type_dict_offset = 288, .type_shared_keys = 880, .dict_keys = 32, .dict_values = 40,
	  .module_dict = 16, .keys_size = 9, .keys_kind = 10, .keys_count = 24, .keys_indices = 32,
	  .values_items = 8, .before_dict = 24, .values_valid = 3 }, .stated_at = {
	  .runtime_interpreters = 40, .interpreter_next = 64, .interpreter_threads = 72,
	  .interpreter_modules = 88, .interpreter_gil = 112, .thread_next = 168,
	  .thread_id = 192, .thread_frame = 184, .frame_previous = 232, .frame_code = 240,
	  .frame_instruction = 248, .frame_owner = 264, .code_name = 296, .code_file = 280,
	  .code_lines = 304, .code_first_line = 312, .code_bytecode = 344, .object_size = 520,
	  .bytes_data = 528, .string_length = 552, .string_state = 544, .string_ascii_data = 560 },
	  .free_threaded_at = 16, .calling_operations = { 0x260000000000000, 0, 0x3ffffc00000000,
	  0x70000000000000 }, .inline_calls = { 0, 0, 0x6001c00000000, 0 } },

	{ .layout = { .minor = 13, .runtime_interpreters = 632, .runtime_trampolines = 2576,
	  .interpreter_gil = 16, .interpreter_next = 7264, .interpreter_threads = 7344,
	  .interpreter_modules = 7664, .gil_holder = 16, .gil_locked = 24, .gil_size = 216,
	  .thread_next = 8, .thread_id = 152, .thread_serial = 224, .thread_frame = 72,
	  .frame_previous = 8, .frame_code = 0, .frame_instruction = 56, .frame_owner = 70,
	  .entry_owner = 3, .code_name = 144, .code_file = 128, .code_lines = 152,
	  .code_first_line = 84, .code_bytecode = 216, .object_type = 24, .object_size = 32,
	  .bytes_data = 48, .string_length = 32, .string_state = 48, .string_width_bit = 2,
	  .string_ascii_data = 56, .string_wide_data = 72, .type_flags = 184, .type_basic_size = 48,
	  .type_dict_offset = 304, .type_shared_keys = 896, .dict_keys = 48, .dict_values = 56,
	  .module_dict = 32, .keys_size = 9, .keys_kind = 10, .keys_count = 24, .keys_indices = 32,
	  .values_items = 8, .before_dict = 8, .values_valid = 3 }, .stated_at = {
	  .runtime_interpreters = 40, .interpreter_next = 64, .interpreter_threads = 72,
	  .interpreter_modules = 88, .interpreter_gil = 112, .thread_next = 168,
	  .thread_id = 192, .thread_frame = 184, .frame_previous = 232, .frame_code = 240,
	  .frame_instruction = 248, .frame_owner = 264, .code_name = 296, .code_file = 280,
	  .code_lines = 304, .code_first_line = 312, .code_bytecode = 344, .object_size = 520,
	  .bytes_data = 528, .string_length = 552, .string_state = 544, .string_ascii_data = 560
	  }, .free_threaded_at = 16, .is_free_threaded = true, .calling_operations = {
	  0x260000000000000, 0, 0x3ffffc00000000, 0x70000000000000 }, .inline_calls = { 0, 0,
	  0x6001c00000000, 0 } },

	{ .layout = { .minor = 14, .runtime_interpreters = 808, .runtime_trampolines = 2760,
	  .interpreter_gil = 16, .interpreter_next = 7272, .interpreter_threads = 7344,
	  .interpreter_modules = 7688, .gil_holder = 8, .gil_locked = 16, .gil_size = 208,
	  .thread_next = 8, .thread_id = 152, .thread_serial = 224, .thread_frame = 72,
	  .frame_previous = 8, .frame_code = 0, .frame_instruction = 56, .frame_owner = 74,
	  .entry_owner = 3, .code_name = 128, .code_file = 112, .code_lines = 136,
	  .code_first_line = 68, .code_bytecode = 208, .object_type = 8, .object_size = 16,
	  .bytes_data = 32, .string_length = 16, .string_state = 32, .string_width_bit = 2,
	  .string_ascii_data = 40, .string_wide_data = 56, .type_flags = 168, .type_basic_size = 32,
	  .type_dict_offset = 288, .type_shared_keys = 880, .dict_keys = 32, .dict_values = 40,
	  .module_dict = 16, .keys_size = 9, .keys_kind = 10, .keys_count = 24, .keys_indices = 32,
	  .values_items = 8, .before_dict = 24, .values_valid = 3 }, .stated_at = {
	  .runtime_interpreters = 40, .interpreter_next = 64, .interpreter_threads = 72,
	  .interpreter_modules = 96, .interpreter_gil = 120, .thread_next = 192, .thread_id = 216,
	  .thread_frame = 208, .frame_previous = 256, .frame_code = 264, .frame_instruction = 272,
	  .frame_owner = 288, .code_name = 336, .code_file = 320, .code_lines = 344,
	  .code_first_line = 352, .code_bytecode = 384, .object_size = 600, .bytes_data = 608,
	  .string_length = 632, .string_state = 624, .string_ascii_data = 640, .frame_copy = 304,
	  .code_copies = 392 }, .free_threaded_at = 16, .calling_operations = { 0x90000000000010,
	  0, 0x3fffff8000, 0x1c00000000000000 }, .inline_calls = { 0, 0, 0x602838000, 0 } },

	{ .layout = { .minor = 14, .runtime_interpreters = 808, .runtime_trampolines = 2760,
	  .interpreter_gil = 16, .interpreter_next = 7272, .interpreter_threads = 7344,
	  .interpreter_modules = 7712, .gil_holder = 16, .gil_locked = 24, .gil_size = 216,
	  .thread_next = 8, .thread_id = 152, .thread_serial = 224, .thread_frame = 72,
	  .frame_previous = 8, .frame_code = 0, .frame_instruction = 56, .frame_owner = 78,
	  .entry_owner = 3, .frame_copy = 72, .code_copies = 224, .copies_entries = 8,
	  .code_name = 144, .code_file = 128, .code_lines = 152, .code_first_line = 84,
	  .code_bytecode = 232, .object_type = 24, .object_size = 32, .bytes_data = 48,
	  .string_length = 32, .string_state = 48, .string_width_bit = 8, .string_ascii_data = 56,
	  .string_wide_data = 72, .type_flags = 184, .type_basic_size = 48, .type_dict_offset = 304,
	  .type_shared_keys = 896, .dict_keys = 48, .dict_values = 56, .module_dict = 32,
	  .keys_size = 9, .keys_kind = 10, .keys_count = 24, .keys_indices = 32, .values_items = 8,
	  .before_dict = 8, .values_valid = 3 }, .stated_at = { .runtime_interpreters = 40,
	  .interpreter_next = 64, .interpreter_threads = 72, .interpreter_modules = 96,
	  .interpreter_gil = 120, .thread_next = 192, .thread_id = 216, .thread_frame = 208,
	  .frame_previous = 256, .frame_code = 264, .frame_instruction = 272, .frame_owner = 288,
	  .code_name = 336, .code_file = 320, .code_lines = 344, .code_first_line = 352,
	  .code_bytecode = 384, .object_size = 600, .bytes_data = 608, .string_length = 632,
	  .string_state = 624, .string_ascii_data = 640, .frame_copy = 304, .code_copies = 392
	  }, .free_threaded_at = 16, .is_free_threaded = true, .calling_operations = {
	  0x90000000000010, 0, 0x3fffff8000, 0x1c00000000000000 }, .inline_calls = { 0, 0,
	  0x602838000, 0 } },
};
/* clang-format on */

const struct python_version *python_version(unsigned int minor, bool is_free_threaded)
{
	for (size_t i = 0; i < ARRAY_LEN(versions); i++)
		if (versions[i].layout.minor == minor && versions[i].is_free_threaded == is_free_threaded)
			return &versions[i];
	return NULL;
}
