/* CRuby's structures as offsets, and the state of a walk over them. */
#pragma once

#include "include/runtime.h"
#include "runtimes/text.h"
#include "runtimes/tls.h"

/* What differs between versions. Most are byte offsets, named for a structure and its field, or 0 if the
 * version has no such field. tools/ruby-layout has their names in Ruby's source. */
struct ruby_layout {
	__u8 context_thread;
	__u8 frame_size;
	__u8 frame_jit_return;
	__u8 body_path;
	__u8 body_label;
	__u8 body_lines;
	__u8 line_size;
	__u8 string_embedded;
	__u8 definition_id;
	__u8 singleton_bit;      /* among a class's flags */
	__u8 pushes_frame_first; /* no offset: see unfinished.h */

	/*
	 * A class has its path, and a singleton class its object, in one of three places. From 3.3, fields:
	 */
	__u8 class_path;
	__u8 class_attached;
	/* Before that they are instance variables: in 3.2 in an array that a shape describes, */
	__u8 class_values;
	/* and earlier in a hash table. */
	__u8 class_extension;
	__u8 extension_table;

	/* Before 3.0 no thread-local holds the execution context, so a walk searches the list of threads. */
	__u8 thread_context;
	__u8 thread_id;
};

/* What is the same in every supported version. tools/ruby-layout checks these against the headers. */
enum ruby_word_index {
	RB_CONTEXT_STACK = 0,
	RB_CONTEXT_STACK_WORDS = 1,
	RB_CONTEXT_FRAME = 2,
	RB_CONTEXT_TAG = 3,
	RB_FRAME_PC = 0,
	RB_FRAME_SP = 1,
	RB_FRAME_ISEQ = 2,
	RB_FRAME_SELF = 3,
	RB_FRAME_ENV = 4,
	RB_OBJECT_FLAGS = 0,
	RB_OBJECT_CLASS = 1,
	RB_OBJECT_LENGTH = 2,
	RB_MOVED_TO = 2,
	RB_STRING_DATA = 3,
	RB_ARRAY_EMBEDDED = 2,
	RB_ARRAY_DATA = 4,
	RB_ISEQ_BODY = 2,
	RB_BODY_CODE = 1,
	RB_SVAR_METHOD = 1,
	RB_METHOD_CLASS = 1,
	RB_METHOD_DEFINITION = 2,
	RB_DEFINITION_CODE = 1, /* a C function, or an iseq */
	RB_TABLE_START = 4,
	RB_TABLE_BOUND = 5,
	RB_TABLE_ENTRIES = 6,
};

enum ruby_object_type {
	RB_CLASS = 0x02,
	RB_MODULE = 0x03,
	RB_STRING = 0x05,
	RB_ARRAY = 0x07,
	RB_INTERNAL = 0x1a,
	RB_INCLUDED_MODULE = 0x1c,
	RB_MOVED = 0x1e,
	RB_TYPE_MASK = 0x1f,

	/* The sorts of RB_INTERNAL. */
	RB_SVAR = 0x2000,
	RB_METHOD = 0x6000,
	RB_ISEQ = 0x7000,
	RB_INTERNAL_MASK = 0xf000,

	RB_ARRAY_IS_EMBEDDED = 0x2000,
	RB_STRING_IS_APART = 0x2000,
};

/* The flags of a frame's environment. */
enum ruby_frame_flag {
	RB_ENV_IS_LOCAL = 0x02, /* it is no block's */
	RB_FRAME_ENDS_LOOP = 0x20,
	RB_METHOD_FRAME = 0x11110001,
	RB_BLOCK_FRAME = 0x22220001,
	RB_CLASS_FRAME = 0x33330001,
	RB_TOP_FRAME = 0x44440001,
	RB_C_METHOD_FRAME = 0x55550001,
	RB_C_BLOCK_FRAME = 0x66660001,
	RB_EVAL_FRAME = 0x77770001,
	RB_RESCUE_FRAME = 0x78880001,
	RB_DUMMY_FRAME = 0x79990001,
	RB_FRAME_MASK = 0x7fff0001,
};

#define RUBY_DURING_GC_BIT 5

/* A description's facts. */
struct ruby_facts {
	struct ruby_layout layout;
	__u64 symbols;         /* ruby_global_symbols; 0 until all of these are known */
	__u64 current_context; /* the global variable, before 3.0 */
	struct tls_variable own_context;
	__u64 shapes;
	__u32 path_serial; /* of the symbols __classpath__ and __attached__ */
	__u32 attached_serial;

	/* Optional. The address of the byte with the collector's during_gc flag, and the offset of the
	 * pointer that a thread has while it runs without the global lock. */
	__u64 collector_flags;
	__u32 thread_blocking;
};

/* An entry's `code_kind`. */
enum ruby_code_kind {
	RUBY_ISEQ,
	RUBY_C_METHOD,
	RUBY_SINGLETON = 2, /* joins either */
	RUBY_JIT_CODE = 4,
	RUBY_COLLECTOR = 8,
};

/* An ATTACHMENT_CODE is these texts. */
enum ruby_text {
	RUBY_LABEL,
	RUBY_OWNER,
	RUBY_PATH,
	RUBY_TEXTS,
};

#define RUBY_CONTEXT_WORDS 8
#define RUBY_OBJECT_WORDS 5
#define RUBY_FRAME_WORDS 8
#define RUBY_BODY_WORDS 32
#define RUBY_KNOWN_THREADS 512

/* The three words that end at a frame's environment pointer. */
struct ruby_env {
	__u64 method;
	__u64 outer;
	__u64 flags;
};

struct ruby_walk {
	__u64 context[RUBY_CONTEXT_WORDS];
	__u64 frame;
	__u64 is_innermost;
	__u64 may_be_unfinished;
	__u64 callee; /* the definition of the last frame's method, if that is a C method */

	/* The last frame's code. `body` belongs to it too. */
	__u64 iseq; /* 0 for a C method */
	__u64 method;
	__u64 id;
	__u64 code_kind;
	__u64 definition;

	__u64 frame_block[RUBY_FRAME_WORDS];
	__u64 body[RUBY_BODY_WORDS];
	__u64 object[RUBY_OBJECT_WORDS];
	__u64 block[16]; /* for any one function */
	struct ruby_env env;

	__u64 thread;
	__u64 first_thread;
	__u64 known_threads[RUBY_KNOWN_THREADS]; /* guesses, each checked before it is used */
};
