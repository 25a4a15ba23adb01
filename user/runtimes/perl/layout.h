/* Perl's structures as offsets, and the state of a walk over them. */
#pragma once

#include "include/runtime.h"
#include "runtimes/text.h"
#include "runtimes/tls.h"

/*
 * Byte offsets and constants, named as in Perl's headers. They hold for every supported version, on x86-64
 * and arm64. tests/workloads/perl_layout.c checks them against the headers.
 */
enum {
	PERL_INTERPRETER_OP = 8,
	PERL_INTERPRETER_CURCOP = 208,
	PERL_INTERPRETER_CURSTACKINFO = 224,
	PERL_5_32_INTERPRETER_SHIFT = 16, /* of the last two */

	PERL_STACKINFO_CXSTACK = 8,
	PERL_STACKINFO_PREV = 16,
	PERL_STACKINFO_CXIX = 32,
	PERL_STACKINFO_CXSUBIX = 40,

	PERL_CONTEXT_SIZE = 104,
	PERL_CONTEXT_OLDCOP = 16,
	PERL_CONTEXT_RETOP = 48,
	PERL_CONTEXT_OLD_CXSUBIX = 56,
	PERL_CONTEXT_OLD_NAMESV = 64,
	PERL_CONTEXT_CV = 72,
	PERL_CONTEXT_TYPE_MASK = 0xf,
	PERL_CXT_NULL = 0, /* the block of a sort */
	PERL_CXT_BLOCK = 2,
	PERL_CXT_SUB = 9,
	PERL_CXT_FORMAT = 10,
	PERL_CXT_EVAL = 11,
	PERL_CXT_DEFER = 13,
	PERL_CXP_MULTICALL = 0x10,   /* native code calls the sub many times under this one context */
	PERL_CXP_SUB_RE = 0x40,      /* a code block in a pattern */
	PERL_CXP_SUB_RE_FAKE = 0x80, /* one that belongs to the sub around it */
	PERL_CXP_REAL = 0x20,        /* eval STRING */
	PERL_CXP_EVALBLOCK = 0x40,

	PERL_OP_TYPE = 32,
	PERL_OP_TYPES = 512,
	PERL_COP_LINE = 36,
	PERL_COP_FILE = 48, /* without threads, a glob whose name is "_<" and the path */

	PERL_SV_FLAGS = 12,
	PERL_SV_VALUE = 16,
	PERL_SVT_PVGV = 9,
	PERL_SVT_PVHV = 12,
	PERL_SVT_PVCV = 13,
	PERL_SVT_PVFM = 14,
	PERL_SVF_OOK = 0x2000000, /* a hash has its auxiliary part */

	PERL_CV_STASH = 32,
	PERL_CV_START = 40,
	PERL_CV_GV = 56,
	PERL_CV_FILE = 64,
	PERL_CV_FLAGS = 92,
	PERL_CVF_ANON = 0x80,
	PERL_CVF_NAMED = 0x8000, /* it has a key in place of a glob */
	PERL_CVF_LEXICAL = 0x10000,

	PERL_GV_NAME = 32,
	PERL_GV_STASH = 40,
	PERL_HV_MAX = 24,
	PERL_HV_AUX = 32, /* before 5.36, the auxiliary part follows the buckets instead */
	PERL_AUX_NAME_COUNT = 28,
	PERL_HEK_LEN = 4,
	PERL_HEK_KEY = 8, /* a zero byte and a byte of flags follow the key */
	PERL_HEK_UTF8 = 1,
};

/* What a walk makes of the current op. The numbers of ops differ in each version. */
enum perl_op_class {
	PERL_OP_PLAIN,
	PERL_OP_ENTERS, /* a context may be half made, or its sub may not have begun a statement */
	PERL_OP_LEAVES,
	PERL_OP_BUILT_IN, /* it does enough work to get a frame */
};

#define PERL_OP_CLASSES_PER_WORD 32

/* A description's facts. */
struct perl_facts {
	/* With threads, these three are offsets in an interpreter. Without, they are addresses. */
	__u64 op;
	__u64 curcop;
	__u64 curstackinfo;

	__u64 first_interpreter_addr; /* of PL_curinterp; 0 without threads */
	struct tls_variable interpreter;
	__u64 interpreter_key_addr; /* before 5.36, a pthread key serves instead; or 0 */
	__u64 has_aux_in_body;
	__u64 op_classes[PERL_OP_TYPES / PERL_OP_CLASSES_PER_WORD];
};

/* An entry's code_kind. */
enum perl_code_kind {
	PERL_CODE_SUB,
	PERL_CODE_MAIN,
	PERL_CODE_REQUIRED, /* the top level of a file that `use`, `require` or `do` runs */
	PERL_CODE_EVAL,     /* these two have no attachment */
	PERL_CODE_BUILT_IN, /* its id is the op's number */
};

enum perl_text {
	PERL_TEXT_NAME, /* a sub's name and its package are keys, with their two last bytes */
	PERL_TEXT_PACKAGE,
	PERL_TEXT_FILE,
	PERL_TEXTS
};

/* An ATTACHMENT_CODE. */
struct perl_code {
	struct runtime_text texts[PERL_TEXTS];
	__u64 anonymous_line; /* the first line of a sub that has no name; or 0 */
};

/* The head of any value: a scalar, a glob, a hash or a sub. A freed one has the type 255. */
struct perl_head {
	__u64 body;
	__u32 references;
	__u32 flags; /* the type is in the low byte */
	__u64 value;
};

#define PERL_PIECE_SIZE 128

struct perl_walk {
	__u64 next_stackinfo;
	__u64 contexts; /* of the current stackinfo */
	__s64 index;    /* of the next one to read */
	__s64 last_sub_index;
	__u64 cop; /* the statement that the next frame is in */
	__u64 op_class;
	__u64 has_passed_call; /* the context of one, even if that was in transit */
	__u64 has_frame;       /* other than a built-in function's */
	__u64 group_flags;     /* for the next marker */
	/* the last context: it ends a group, unless a block that is a whole group called it */
	__u64 lacks_return_op;
	__u64 cv; /* the last sub that was identified */
	__u64 cv_id;
	__u64 cv_file_hash;
	__u64 context[PERL_CONTEXT_SIZE / 8];
	struct perl_head head;
	__u64 body[PERL_CV_FLAGS / 8 + 1];
	__u64 piece[PERL_PIECE_SIZE / 8];
};
