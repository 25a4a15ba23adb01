/* The Zend engine's structures as offsets, and the state of a walk over them. */
#pragma once

#include "include/runtime.h"
#include "runtimes/text.h"
#include "runtimes/tls.h"

/* Byte offsets, each named for its structure and its field, and a few constants. */
struct php_layout {
	__u16 globals_frame;
	__u16 globals_bailout;
	__u16 frame_instruction;
	__u16 frame_function;
	__u16 frame_this;
	__u16 frame_call_info;
	__u16 frame_previous;
	__u16 function_type;
	__u16 function_name;
	__u16 function_class;
	__u16 function_handler; /* of an internal function */
	__u16 function_file;    /* an internal function ends before these four */
	__u16 function_first_line;
	__u16 function_instructions;
	__u16 function_instruction_count;
	__u16 class_name;
	__u16 string_type;
	__u16 string_length;
	__u16 string_data;
	__u16 instruction_line;
	__u16 instruction_opcode;
	__u16 instruction_extended;
	__u16 generator_frame;
	__u16 generator_parent;
	__u16 generator_placeholder;

	__u16 string_flags; /* the bits of string_type that may differ */
	__u8 string_type_value;
	__u8 internal_type;
	__u8 last_type;    /* of functions */
	__u8 top_call_bit; /* in call_info: native code made the call */
	__u8 generator_call_bit;
	/* Instructions that call an internal function without giving it a frame. PHP 8.4 added them. */
	__u8 first_frameless_opcode;
	__u8 frameless_opcodes;
};

/* How much of each structure is read at once. tools/php-layout checks these against the headers. */
#define PHP_FRAME_SIZE 64
#define PHP_INSTRUCTION_SIZE 32
#define PHP_FUNCTION_SIZE 192
#define PHP_INTERNAL_FUNCTION_SIZE 96
#define PHP_STRING_HEADER_SIZE 24

/* A description's facts. */
struct php_facts {
	/* Of executor_globals; in a thread-safe build, of its offset from what `thread_block` points at. */
	__u64 globals_addr;
	__u64 globals_slot_addr; /* of a pointer that overrides globals_addr; or 0 */
	struct tls_variable thread_block;
	__u64 is_thread_safe;
	/* Of pointers to two arrays, which a frameless instruction indexes. */
	__u64 frameless_functions_addr;
	__u64 frameless_handlers_addr;
	__u64 jit_start; /* opcache's JIT buffer */
	__u64 jit_end;
	struct unwind_rule loop_rule; /* in the body of execute_ex() */
	struct php_layout layout;
};

/* An entry's code_kind. */
enum php_code_kind {
	PHP_HEAP_FUNCTION,
	PHP_JIT_CODE,
	PHP_REGEXP_CODE,
};

/* An entry's `operation` for an internal function. No opcode has this value. */
#define PHP_IN_INTERNAL_FUNCTION 255

enum php_text {
	PHP_TEXT_NAME,  /* empty for the top level of a file */
	PHP_TEXT_CLASS, /* empty for a plain function */
	PHP_TEXT_FILE,  /* empty for an internal function */
	PHP_TEXTS
};

/* An ATTACHMENT_CODE. */
struct php_code {
	struct runtime_text texts[PHP_TEXTS];
	__u64 first_line;
};

#define PHP_BLOCK_WORDS 32
#define PHP_STRING_WORDS 4
#define PHP_MAX_DELEGATORS 512
#define PHP_REGEXP_PIECE_SIZE 1024

struct php_walk {
	__u64 bailout;      /* the jump buffer for fatal errors, which is on the stack of the list's fiber */
	__u64 frame;        /* the next one to report */
	__u64 callee_frame; /* the last one reported; 0 at the innermost */
	__u64 callee_function;
	__u64 group_frames; /* how many were reported since the last marker, without delegators */
	__u64 has_user_frame;
	__u64 is_generator;       /* the last such frame is a generator's */
	__u64 has_innermost_call; /* the innermost call of execute_ex() runs a frame of this group */
	__u64 has_reached_top;    /* of the current call of execute_ex() */
	__u64 has_left_fiber;
	__u64 lacks_resumer; /* no frame has followed the last fiber's first one */
	__u64 function;      /* the one in function_block */
	__u64 function_id;
	__u64 name_start; /* the first bytes of the name of the last function that was identified */
	__u64 handler;    /* the native code of this step's frame, if that is an internal function's */
	__u64 generator;  /* the next one in a chain of `yield from` that is being gathered */
	__u64 delegator_count;
	__u64 frame_block[PHP_FRAME_SIZE / 8];
	__u64 instruction_block[PHP_INSTRUCTION_SIZE / 8];
	__u64 string_block[PHP_STRING_WORDS];
	__u64 function_block[PHP_BLOCK_WORDS];
	__u64 code_block[PHP_REGEXP_PIECE_SIZE / 8];
	__u64 delegators[PHP_MAX_DELEGATORS]; /* the frames of that chain, outermost first */
};
