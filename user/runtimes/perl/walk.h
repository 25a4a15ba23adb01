/*
 * The walk over Perl's contexts. A context stands for a call, a block or a loop. They lie in arrays, one for
 * each stackinfo: native code takes a new stackinfo to run a signal handler, an overloaded operator or a
 * sort.
 */
#pragma once

#include "runtimes/perl/names.h"
#include "runtimes/tls_walk.h"

RUNTIME_INLINE __u64 perl_context_field(runtime_host *host, __u64 offset)
{
	return perl_state(host)->context[offset / 8];
}

RUNTIME_INLINE bool perl_add_frame(runtime_host *host, enum perl_code_kind kind, __u64 id, __u32 line)
{
	struct runtime_entry *entry = runtime_next_entry(host, ENTRY_HEAP);

	entry->id = id;
	entry->code_kind = kind;
	entry->position = line;
	return runtime_commit(host);
}

WALK_FUNCTION(perl_end_group, host)
{
	struct perl_walk *walk = perl_state(host);
	__u64 flags = walk->group_flags;

	walk->group_flags = walk->lacks_return_op = 0;
	return runtime_add_marker(host, ENTRY_LOOP_CALL, flags);
}

/* Whether the context is a call that `caller` reports, as far as its type says. */
RUNTIME_INLINE bool perl_is_call(__u8 type)
{
	switch (type & PERL_CONTEXT_TYPE_MASK) {
	case PERL_CXT_SUB:
		return !(type & PERL_CXP_SUB_RE_FAKE);
	case PERL_CXT_EVAL:
		return !(type & PERL_CXP_EVALBLOCK);
	default:
		return (type & PERL_CONTEXT_TYPE_MASK) == PERL_CXT_FORMAT;
	}
}

/* Whether native code runs the context's block in a call of the loop. Such a block ends with no op. */
RUNTIME_INLINE bool perl_is_bare_block(__u8 type, __s64 index)
{
	switch (type & PERL_CONTEXT_TYPE_MASK) {
	case PERL_CXT_SUB:
		return type & PERL_CXP_SUB_RE;
	case PERL_CXT_NULL:
		return !index;
	default:
		return (type & PERL_CONTEXT_TYPE_MASK) == PERL_CXT_DEFER;
	}
}

RUNTIME_INLINE bool perl_calls_itself(runtime_host *host)
{
	__s64 index = (__s32)perl_context_field(host, PERL_CONTEXT_OLD_CXSUBIX);
	__u64 caller = perl_state(host)->contexts + index * PERL_CONTEXT_SIZE;

	return index >= 0 &&
	       runtime_word(host, caller + PERL_CONTEXT_CV) == perl_context_field(host, PERL_CONTEXT_CV);
}

/*
 * A context is counted before it is filled in, and until then it has what an earlier call left there. So the
 * innermost call counts only while it has a statement of its own. Its caller has the time before and after.
 */
RUNTIME_INLINE bool perl_is_in_transit(runtime_host *host, __u8 type, __s64 index)
{
	struct perl_walk *walk = perl_state(host);
	__u64 caller_cop = perl_context_field(host, PERL_CONTEXT_OLDCOP);
	bool is_innermost = !walk->has_passed_call;

	walk->has_passed_call = true;
	if (index > walk->last_sub_index) {
		if (walk->op_class == PERL_OP_LEAVES)
			walk->cop = caller_cop;
		return true;
	}
	if (!is_innermost || caller_cop != walk->cop || perl_is_bare_block(type, index))
		return false;
	if ((type & PERL_CONTEXT_TYPE_MASK) != PERL_CXT_SUB)
		return true;
	/* A sub that calls itself may be in the very statement that called it. */
	return (walk->op_class == PERL_OP_ENTERS || walk->op_class == PERL_OP_LEAVES) &&
	       !perl_calls_itself(host);
}

RUNTIME_INLINE bool perl_add_sub(runtime_host *host)
{
	struct perl_walk *walk = perl_state(host);
	__u64 id = perl_identify_sub(host, perl_context_field(host, PERL_CONTEXT_CV));
	/* While `die` takes contexts away, the current statement stays the one that died. */
	bool has_line =
		walk->has_frame ||
		perl_read_path(host, PERL_TEXT_FILE, perl_path_of(host, walk->cop)) == walk->cv_file_hash;

	return id && perl_add_frame(host, PERL_CODE_SUB, id, has_line ? perl_line_of(host, walk->cop) : 0);
}

RUNTIME_INLINE bool perl_add_file(runtime_host *host, enum perl_code_kind kind, __u64 name)
{
	__u64 id = perl_identify_file(host, name);

	return perl_add_frame(host, kind, id, perl_line_of(host, perl_state(host)->cop));
}

RUNTIME_INLINE bool perl_add_call(runtime_host *host, __u8 type)
{
	if ((type & PERL_CONTEXT_TYPE_MASK) != PERL_CXT_EVAL)
		return perl_add_sub(host);
	if (type & PERL_CXP_REAL)
		return perl_add_frame(host, PERL_CODE_EVAL, 1, perl_line_of(host, perl_state(host)->cop));
	return perl_add_file(host, PERL_CODE_REQUIRED, perl_context_field(host, PERL_CONTEXT_OLD_NAMESV));
}

/*
 * A call with no op to return to is the first of a call of the loop, or else the last thing that a bare block
 * does. In the second case, only the number of the loop's calls tells whether native code came between.
 */
RUNTIME_INLINE bool perl_take_context(runtime_host *host, __s64 index)
{
	struct perl_walk *walk = perl_state(host);
	__u8 type = walk->context[0];
	bool is_bare = perl_is_bare_block(type, index);
	bool is_repeated = (type & PERL_CONTEXT_TYPE_MASK) == PERL_CXT_SUB && type & PERL_CXP_MULTICALL;

	if (walk->lacks_return_op && is_bare)
		walk->group_flags |= GROUP_MAY_HAVE_TWO_CALLS;
	else if (walk->lacks_return_op && !perl_end_group(host))
		return false;
	if (perl_is_call(type) && perl_is_in_transit(host, type, index))
		return true;
	if ((is_bare || is_repeated) && !walk->has_frame && !(walk->group_flags & GROUP_HAS_INNERMOST_CALL))
		walk->group_flags |= GROUP_MAY_LACK_CALL;
	if (perl_is_call(type)) {
		if (!perl_add_call(host, type))
			return false;
		walk->has_frame = true;
		walk->cop = perl_context_field(host, PERL_CONTEXT_OLDCOP);
		walk->lacks_return_op = !perl_context_field(host, PERL_CONTEXT_RETOP);
	}
	/* The program's own block is the only one that has nothing below it. */
	if (!index && !walk->next_stackinfo && (type & PERL_CONTEXT_TYPE_MASK) == PERL_CXT_BLOCK)
		return perl_add_file(host, PERL_CODE_MAIN, 0) && perl_end_group(host);
	return !is_bare || perl_end_group(host);
}

RUNTIME_INLINE bool perl_take_stackinfo(runtime_host *host)
{
	struct perl_walk *walk = perl_state(host);
	__u64 *fields = walk->body;

	if (walk->lacks_return_op && !perl_end_group(host))
		return false;
	if (!walk->next_stackinfo) {
		runtime_add_marker(host, ENTRY_END, 0);
		return false;
	}
	if (!host_read(host, fields, PERL_STACKINFO_CXSUBIX + 8, walk->next_stackinfo))
		return false;
	walk->contexts = fields[PERL_STACKINFO_CXSTACK / 8];
	walk->next_stackinfo = fields[PERL_STACKINFO_PREV / 8];
	walk->index = (__s32)fields[PERL_STACKINFO_CXIX / 8];
	walk->last_sub_index = (__s32)fields[PERL_STACKINFO_CXSUBIX / 8];
	return true;
}

/* Returns whether to go on. */
WALK_FUNCTION(perl_step, host)
{
	struct perl_walk *walk = perl_state(host);
	__s64 index = walk->index--;

	if (index < 0)
		return perl_take_stackinfo(host);
	return host_read(host, walk->context, PERL_CONTEXT_SIZE,
			 walk->contexts + index * PERL_CONTEXT_SIZE) &&
	       perl_take_context(host, index);
}

WALK_LOOP(perl_steps, perl_step, MAX_HEAP_STEPS);

/*
 * A thread's value for a key, if glibc has the block of its first keys at this offset from the thread
 * pointer. A pointer to the block follows it, which is the proof. Each key has a sequence number and a value.
 */
RUNTIME_INLINE __u64 perl_key_value_at(runtime_host *host, __s64 offset, __u32 key)
{
	enum {
		FIRST_KEYS = 32
	};
	__u64 block = host->runtime.thread_pointer + offset;

	if (key >= FIRST_KEYS || runtime_word(host, block + FIRST_KEYS * 16ULL) != block)
		return 0;
	return runtime_word(host, block + key * 16ULL + 8);
}

RUNTIME_INLINE __u64 perl_key_value(runtime_host *host, __u32 key)
{
	enum {
		X86_64 = 784,
		ARM64_GLIBC_2_31 = 272 - 1792,
		ARM64_GLIBC_2_35 = 272 - 1856,
	};

	return perl_key_value_at(host, X86_64, key) ?: perl_key_value_at(host, ARM64_GLIBC_2_31, key) ?:
	       perl_key_value_at(host, ARM64_GLIBC_2_35, key);
}

/* The sampled thread's, or 0. */
WALK_FUNCTION(perl_find_interpreter, host)
{
	const struct perl_facts *facts = perl_facts(host);
	__u64 interpreter = 0;

	if (facts->interpreter.module || facts->interpreter.offset)
		interpreter = runtime_word(host, runtime_tls_address(host, &facts->interpreter));
	else if (facts->interpreter_key_addr)
		interpreter = perl_key_value(host, runtime_word(host, facts->interpreter_key_addr));
	if (!interpreter && host->runtime.main_tid)
		return runtime_word(host, facts->first_interpreter_addr);
	return interpreter;
}

/* Sets op_class, and adds the frame of a built-in function. Between two calls of the loop there is no op. */
RUNTIME_INLINE bool perl_take_op(runtime_host *host, __u64 op)
{
	struct perl_walk *walk = perl_state(host);
	__u64 type = runtime_word(host, op + PERL_OP_TYPE) % PERL_OP_TYPES;

	OPAQUE(type);

	__u64 classes = perl_facts(host)->op_classes[type % PERL_OP_TYPES / PERL_OP_CLASSES_PER_WORD];

	walk->op_class = classes >> type % PERL_OP_CLASSES_PER_WORD * 2 & 3;
	if (walk->op_class == PERL_OP_PLAIN)
		walk->group_flags = GROUP_HAS_INNERMOST_CALL;
	return walk->op_class != PERL_OP_BUILT_IN || perl_add_frame(host, PERL_CODE_BUILT_IN, type, 0);
}

WALK_FUNCTION(perl_add_frames, host)
{
	const struct perl_facts *facts = perl_facts(host);
	struct perl_walk *walk = perl_state(host);
	__u64 interpreter = facts->first_interpreter_addr ? perl_find_interpreter(host) : 0;

	if (facts->first_interpreter_addr && !interpreter)
		return 0;
	__builtin_memset(walk, 0, __builtin_offsetof(struct perl_walk, context));
	walk->index = -1;
	walk->cop = runtime_word(host, interpreter + facts->curcop);
	walk->next_stackinfo = runtime_word(host, interpreter + facts->curstackinfo);
	if (walk->next_stackinfo && perl_take_op(host, runtime_word(host, interpreter + facts->op)))
		perl_steps(host);
	return 0;
}
