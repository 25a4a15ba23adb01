/*
 * Ruby 2.7, and the YJIT of 3.1, push a frame before they fill it in. For those few instructions it has parts
 * of the last frame that was in its place, and would show a call that the program does not make.
 */
#pragma once

#include "runtimes/ruby/objects.h"

/* At the caller's stack pointer lies the receiver, or after a call from C the environment. */
RUNTIME_INLINE bool ruby_fits_its_caller(runtime_host *host)
{
	const struct ruby_walk *walk = ruby_state(host);
	__u64 caller = walk->frame + ruby_layout(host)->frame_size;
	__u64 top = runtime_word(host, caller + RB_FRAME_SP * sizeof(__u64));

	return top == walk->frame_block[RB_FRAME_ENV] - 16 ||
	       runtime_word(host, top) == walk->frame_block[RB_FRAME_SELF];
}

/* Whether the frame has begun the instruction that returns, or lies in other code than its own. */
RUNTIME_INLINE bool ruby_has_returned(runtime_host *host)
{
	const __u64 *frame = ruby_state(host)->frame_block;
	__u64 *body = ruby_state(host)->block;

	host_read(host, body, (RB_BODY_CODE + 1) * sizeof(*body),
		  runtime_word(host, frame[RB_FRAME_ISEQ] + RB_ISEQ_BODY * sizeof(*body)));
	return (frame[RB_FRAME_PC] - body[RB_BODY_CODE]) / sizeof(*body) >= body[0] >> 32;
}

RUNTIME_INLINE bool ruby_runs_its_method(runtime_host *host)
{
	const struct ruby_walk *walk = ruby_state(host);

	return ruby_read_method(host, walk->env.method) &&
	       runtime_word(host, walk->object[RB_METHOD_DEFINITION] + RB_DEFINITION_CODE * sizeof(__u64)) ==
		       walk->frame_block[RB_FRAME_ISEQ];
}

/* Of the frame in walk->frame_block, whose environment has this `type`. */
RUNTIME_INLINE bool ruby_frame_is_unfinished(runtime_host *host, __u64 type)
{
	bool has_iseq = ruby_state(host)->frame_block[RB_FRAME_ISEQ];

	if (type == RB_C_METHOD_FRAME)
		return has_iseq || !ruby_fits_its_caller(host);
	if (!has_iseq || (!ruby_layout(host)->frame_jit_return && ruby_has_returned(host)))
		return true;
	if (type == RB_METHOD_FRAME)
		return !ruby_runs_its_method(host);
	return type != RB_BLOCK_FRAME && type != RB_CLASS_FRAME && type != RB_TOP_FRAME &&
	       type != RB_EVAL_FRAME && type != RB_RESCUE_FRAME;
}
