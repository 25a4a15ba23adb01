/* The walk over a thread's Ruby frames. They are an array that grows downwards from the end of the VM's
 * stack. */
#pragma once

#include "runtimes/ruby/context.h"
#include "runtimes/ruby/jit.h"
#include "runtimes/ruby/lines.h"
#include "runtimes/ruby/unfinished.h"

#define RUBY_MAX_BLOCK_DEPTH 32

/*
 * What stands for the method in whose source the frame's code lies; 0 if it lies in none. A block's own
 * method would not do: that of define_method has another name and class than the block's label.
 */
WALK_FUNCTION(ruby_enclosing_method, host)
{
	struct ruby_env *env = (struct ruby_env *)ruby_state(host)->block;

	*env = ruby_state(host)->env;
	for (int i = 0; i < RUBY_MAX_BLOCK_DEPTH && !(env->flags & RB_ENV_IS_LOCAL); i++)
		if (!host_read(host, env, sizeof(*env), (env->outer & ~3ULL) - 16))
			return 0;

	__u64 type = env->flags & RB_FRAME_MASK;

	return type == RB_METHOD_FRAME || type == RB_C_METHOD_FRAME ? env->method : 0;
}

/* Fills walk->body, and reads the path. Returns its hash, or 0. */
RUNTIME_INLINE __u64 ruby_read_iseq(runtime_host *host, __u64 iseq)
{
	const struct ruby_layout *layout = ruby_layout(host);
	struct ruby_walk *walk = ruby_state(host);

	if (!ruby_read_object(host, iseq, RUBY_TYPE_BIT(RB_INTERNAL)) || !ruby_internal_is(host, RB_ISEQ) ||
	    !runtime_read_block(host, walk->body, RUBY_BODY_WORDS, layout->body_lines + 32,
				walk->object[RB_ISEQ_BODY]))
		return 0;

	/* A string, or an array of the path as it was given and the real path. */
	__u64 path = ruby_body_field(host, layout->body_path);

	return ruby_read_string(host, ruby_element(host, path, 0) ?: path, RUBY_PATH | TEXT_KEEP_END);
}

/*
 * Sets walk->id and walk->code_kind, from walk->iseq and walk->method. Objects are moved and freed all the
 * time, so the id is a hash of the very text that names the code.
 */
RUNTIME_INLINE bool ruby_read_code(runtime_host *host)
{
	const struct ruby_facts *facts = ruby_facts(host);
	struct ruby_walk *walk = ruby_state(host);
	__u64 hash = 0;
	__u64 label;

	walk->code_kind = walk->iseq ? RUBY_ISEQ : RUBY_C_METHOD;
	walk->definition = 0;
	if (ruby_read_method(host, walk->method)) {
		walk->definition = walk->object[RB_METHOD_DEFINITION];
		hash = ruby_read_string(host, ruby_owner_path(host, walk->object[RB_METHOD_CLASS]),
					RUBY_OWNER | TEXT_KEEP_END);
	}
	hash = hash ?: runtime_read_text(host, RUBY_OWNER, 0, 0);
	walk->id = runtime_mix(host->runtime.process_key + walk->code_kind, hash);
	if (walk->iseq) {
		hash = ruby_read_iseq(host, walk->iseq);
		label = ruby_body_field(host, facts->layout.body_label);
	} else {
		__u64 id = runtime_word(host, walk->definition + facts->layout.definition_id);

		label = ruby_symbol_string(host, facts->symbols, ruby_serial(id));
		hash = runtime_read_text(host, RUBY_PATH, 0, 0);
	}
	walk->id = runtime_mix(walk->id, hash);
	if (!hash || !(hash = ruby_read_string(host, label, RUBY_LABEL)))
		return false;
	walk->id = runtime_mix(walk->id, hash);
	if (runtime_must_send_code(host, walk->id))
		runtime_send_code(host, walk->id, RUBY_TEXTS * sizeof(struct runtime_text));
	return true;
}

/* Generated code stores its program counter only before a call. */
RUNTIME_INLINE bool ruby_pc_is_stale(runtime_host *host)
{
	const struct ruby_walk *walk = ruby_state(host);
	__u64 jit_return = ruby_layout(host)->frame_jit_return;

	return walk->is_innermost && jit_return &&
	       runtime_field(walk->frame_block, RUBY_FRAME_WORDS, jit_return);
}

/* A C method that another one has called belongs among the native frames of that one. */
RUNTIME_INLINE bool ruby_end_c_method(runtime_host *host)
{
	__u64 definition = ruby_state(host)->callee;

	return !definition ||
	       runtime_add_marker(host, ENTRY_NATIVE_METHOD,
				  runtime_word(host, definition + RB_DEFINITION_CODE * sizeof(__u64)));
}

RUNTIME_INLINE bool ruby_add_frame(runtime_host *host, __u64 iseq)
{
	struct ruby_walk *walk = ruby_state(host);
	__u64 method = ruby_enclosing_method(host);

	if (!iseq && !ruby_end_c_method(host))
		return false;
	if (!walk->id || iseq != walk->iseq || method != walk->method) {
		walk->iseq = iseq;
		walk->method = method;
		if (!ruby_read_code(host))
			return false;
	}

	__u32 line =
		walk->iseq && !ruby_pc_is_stale(host) ? ruby_line(host, walk->frame_block[RB_FRAME_PC]) : 0;
	struct runtime_entry *entry = runtime_next_entry(host, ENTRY_HEAP);

	entry->id = walk->id;
	entry->code_kind = walk->code_kind;
	entry->operation = walk->code_kind & RUBY_C_METHOD;
	entry->position = line;
	walk->callee = walk->iseq ? 0 : walk->definition;
	return runtime_commit(host);
}

/*
 * A frame is pushed just before vm_exec is called for it. The innermost tag is on the fiber's machine stack.
 */
RUNTIME_INLINE bool ruby_end_group(runtime_host *host)
{
	struct runtime_entry *marker = runtime_next_entry(host, ENTRY_LOOP_CALL);

	marker->id = GROUP_MAY_LACK_CALL;
	marker->position = ruby_state(host)->context[RB_CONTEXT_TAG];
	return runtime_commit(host);
}

/* Backtraces leave out C blocks, and the placeholders at the base of a stack and under a file that is
 * loading. */
RUNTIME_INLINE bool ruby_frame_is_shown(runtime_host *host, __u64 type)
{
	return type != RB_C_BLOCK_FRAME && type != RB_DUMMY_FRAME &&
	       (type != RB_TOP_FRAME || ruby_state(host)->frame_block[RB_FRAME_PC]);
}

/* Reports walk->frame and moves to its caller. Returns whether to go on. */
WALK_FUNCTION(ruby_step, host)
{
	struct ruby_walk *walk = ruby_state(host);
	__u64 frame_size = ruby_layout(host)->frame_size;

	if (walk->frame >=
	    walk->context[RB_CONTEXT_STACK] + walk->context[RB_CONTEXT_STACK_WORDS] * sizeof(__u64)) {
		if (ruby_end_c_method(host))
			runtime_add_marker(host, ENTRY_END, 0);
		return false;
	}
	if (!runtime_read_block(host, walk->frame_block, RUBY_FRAME_WORDS, frame_size, walk->frame) ||
	    !host_read(host, &walk->env, sizeof(walk->env), walk->frame_block[RB_FRAME_ENV] - 16))
		return false;

	__u64 type = walk->env.flags & RB_FRAME_MASK;

	if (ruby_frame_is_shown(host, type) &&
	    !(walk->may_be_unfinished && ruby_frame_is_unfinished(host, type))) {
		if (!ruby_add_frame(host, type == RB_C_METHOD_FRAME ? 0 : walk->frame_block[RB_FRAME_ISEQ]))
			return false;
		if ((walk->env.flags & RB_FRAME_ENDS_LOOP) && !ruby_end_group(host))
			return false;
	}
	walk->frame += frame_size;
	walk->is_innermost = walk->may_be_unfinished = false;
	return true;
}

WALK_LOOP(ruby_steps, ruby_step, MAX_HEAP_STEPS);

/*
 * Whether the thread may be blocked in a system call. A thread that userspace reads is always asleep. Calls
 * such as mmap() do not count: they are recognised by a second argument that is a multiple of the page size.
 */
RUNTIME_INLINE bool ruby_may_be_waiting(runtime_host *host)
{
	const __u64 *arguments = host->runtime.native.system_call_arguments;
	bool maps_memory = arguments[1] && !(arguments[1] & ~0xfffff000ULL);

	return HOST_READS_LATE || ((arguments[0] | arguments[1]) && !maps_memory);
}

/* The flag is the whole process's. A thread that is not collecting has given up the global lock, or waits for
 * it. */
RUNTIME_INLINE bool ruby_is_collecting(runtime_host *host)
{
	const struct ruby_facts *facts = ruby_facts(host);
	__u64 thread =
		runtime_field(ruby_state(host)->context, RUBY_CONTEXT_WORDS, facts->layout.context_thread);

	return facts->collector_flags && !ruby_may_be_waiting(host) &&
	       (runtime_word(host, facts->collector_flags) >> RUBY_DURING_GC_BIT & 1) &&
	       !runtime_word(host, thread + facts->thread_blocking);
}

/* Nothing shows in which native frame the collector began, so a label ends the stack. */
RUNTIME_INLINE bool ruby_add_collector(runtime_host *host)
{
	runtime_next_entry(host, ENTRY_HEAP)->code_kind = RUBY_COLLECTOR;
	return runtime_commit(host) && runtime_add_marker(host, ENTRY_ANCHOR, host->runtime.native.leaf_sp);
}

WALK_FUNCTION(ruby_add_frames, host)
{
	struct ruby_walk *walk = ruby_state(host);

	if (!ruby_facts(host)->symbols || !ruby_find_context(host))
		return 0;
	walk->frame = walk->context[RB_CONTEXT_FRAME];
	walk->is_innermost = true;
	walk->callee = 0;
	walk->id = 0;

	bool is_collecting = ruby_is_collecting(host);

	walk->may_be_unfinished =
		ruby_layout(host)->pushes_frame_first && !is_collecting && !ruby_may_be_waiting(host);
	if (!is_collecting || ruby_add_collector(host))
		ruby_steps(host);
	return 0;
}
