#include "runtimes/ruby/versions.h"

#include "base/alloc.h"

struct ruby_version {
	unsigned int major;
	unsigned int minor;
	struct ruby_layout layout;
};

/* The same on x86-64 and arm64, and in every patch release. tools/ruby-layout prints a row. */
static const struct ruby_version versions[] = {
	{ 2,
	  7,
	  {
		  .context_thread = 56,
		  .frame_size = 56,
		  .body_path = 64,
		  .body_label = 80,
		  .body_lines = 120,
		  .line_size = 8,
		  .string_embedded = 16,
		  .definition_id = 32,
		  .singleton_bit = 12,
		  .pushes_frame_first = 1,
		  .class_extension = 24,
		  .extension_table = 8,
		  .thread_context = 32,
		  .thread_id = 72,
	  } },
	{ 3,
	  1,
	  {
		  .context_thread = 48,
		  .frame_size = 64,
		  .frame_jit_return = 56,
		  .body_path = 64,
		  .body_label = 80,
		  .body_lines = 120,
		  .line_size = 12,
		  .string_embedded = 16,
		  .definition_id = 32,
		  .singleton_bit = 12,
		  .pushes_frame_first = 1,
		  .class_extension = 24,
		  .extension_table = 8,
	  } },
	{ 3,
	  2,
	  {
		  .context_thread = 48,
		  .frame_size = 64,
		  .frame_jit_return = 56,
		  .body_path = 64,
		  .body_label = 80,
		  .body_lines = 112,
		  .line_size = 12,
		  .string_embedded = 24,
		  .definition_id = 32,
		  .singleton_bit = 12,
		  .class_values = 32,
	  } },
	{ 3,
	  3,
	  {
		  .context_thread = 48,
		  .frame_size = 56,
		  .frame_jit_return = 48,
		  .body_path = 64,
		  .body_label = 80,
		  .body_lines = 112,
		  .line_size = 12,
		  .string_embedded = 24,
		  .definition_id = 32,
		  .singleton_bit = 12,
		  .class_path = 152,
		  .class_attached = 128,
	  } },
	/* These two are written by hand. tests/e2e/ruby_versions.bats checks them against backtraces. */
	{ 3,
	  4,
	  {
		  .context_thread = 48,
		  .frame_size = 56,
		  .frame_jit_return = 48,
		  .body_path = 64,
		  .body_label = 80,
		  .body_lines = 112,
		  .line_size = 12,
		  .string_embedded = 24,
		  .definition_id = 32,
		  .singleton_bit = 13,
		  .class_path = 152,
		  .class_attached = 128,
	  } },
	{ 4,
	  0,
	  {
		  .context_thread = 48,
		  .frame_size = 56,
		  .frame_jit_return = 48,
		  .body_path = 64,
		  .body_label = 80,
		  .body_lines = 112,
		  .line_size = 12,
		  .string_embedded = 24,
		  .definition_id = 32,
		  .singleton_bit = 13,
		  .class_path = 152,
		  .class_attached = 136,
	  } },
};

const struct ruby_layout *ruby_version_layout(unsigned int major, unsigned int minor)
{
	for (size_t i = 0; i < ARRAY_LEN(versions); i++)
		if (versions[i].major == major && versions[i].minor == minor)
			return &versions[i].layout;
	return NULL;
}
