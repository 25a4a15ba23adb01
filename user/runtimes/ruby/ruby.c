/* CRuby as a runtime, and which of its functions only dispatch. */

#include "runtimes/ruby/names.h"
#include "runtimes/ruby/process.h"

#include "profile/classify/wildcards.h"
#include "runtimes/ruby/walk.h"

/* One search can fail while the collector moves objects, or as the process ends. */
#define SEARCHES_BEFORE_HINT 4
#define MAX_SEARCHES 64

/* YJIT asks for memory from which a 32-bit call reaches the interpreter. */
#define JIT_REACH (1ULL << 31)

struct ruby_process {
	unsigned int failed_searches;
	char *problem;
};

static void attach(struct runtime_instance *instance)
{
	const struct ruby_file *file = instance->file->facts;

	instance->state = NEW(struct ruby_process);
	if (!file->layout.frame_jit_return)
		return;
	instance->generated_start = MAX(instance->description.code_start, JIT_REACH) - JIT_REACH;
	instance->generated_end = instance->description.code_end + JIT_REACH;
}

static void detach(struct runtime_instance *instance)
{
	struct ruby_process *process = instance->state;

	free(process->problem);
	free(process);
}

static void prepare(struct runtime_instance *instance, struct target_memory *memory,
		    const char *command_line __attribute__((unused)))
{
	const struct ruby_file *file = instance->file->facts;
	struct ruby_process *process = instance->state;

	if (process->failed_searches == MAX_SEARCHES)
		return;

	enum ruby_search result = ruby_find_facts(file, instance->bias, memory,
						  (struct ruby_facts *)instance->description.facts);

	instance->is_ready = result == RUBY_FOUND;
	if (result == RUBY_NOT_FOUND && ++process->failed_searches == SEARCHES_BEFORE_HINT)
		process->problem =
			xasprintf("this build of Ruby %s has a layout that ebprof does not know, so only "
				  "its native frames show",
				  file->version);
	instance->problem = instance->is_ready ? NULL : process->problem;
}

static bool describe(const struct runtime_instance *instance __attribute__((unused)),
		     const struct runtime_entry *entry, struct cursor sent,
		     struct target_memory *memory __attribute__((unused)), struct runtime_code *code)
{
	if (entry->code_kind == RUBY_JIT_CODE)
		*code = (struct runtime_code){ .name = xstrdup("[yjit]"),
					       .is_compiled = true,
					       .is_dispatch = true };
	else if (entry->code_kind == RUBY_COLLECTOR)
		*code = (struct runtime_code){ .name = xstrdup("[garbage collection]"), .is_label = true };
	else
		return ruby_name_code(entry->code_kind, sent, code);
	return true;
}

/* The walk looks the line up, so that no table has to be sent. */
static uint32_t line_at(const struct runtime_code *code __attribute__((unused)), uint32_t position)
{
	return position;
}

static enum native_role role_of(const char *name)
{
	wildcards services = ANY_OF("gc_*", "garbage_collect*", "rb_gc_mark*", "gvl_*", "thread_sched_*",
				    "rb_thread_schedule*", "yjit::*", "rb_yjit_compile*", "rb_yjit_gen*");
	/* The Ruby frames name every C method, so a function without a symbol adds nothing to them. */
	wildcards dispatch =
		ANY_OF("[[]*", "vm_*", "rb_vm_exec*", "rb_vm_call*", "rb_vm_invoke*", "rb_vm_send*",
		       "rb_vm_opt_send*", "rb_vm_yield*", "*call_cfunc_*", "invoke_block*",
		       "invoke_iseq_block*", "invoke_bmethod*", "rb_yield*", "yield_under*", "rb_ec_yield*",
		       "rb_funcall*", "rb_call0*", "rb_call", "rb_check_funcall*", "rb_block_call*",
		       "rb_lambda_call*", "rb_iterate*", "iterate_method*", "send_internal*", "rb_proc_call*",
		       "rb_obj_call_init*", "rb_iseq_eval*", "rb_ec_exec_node*", "rb_ensure", "rb_ec_ensure",
		       "rb_protect", "rb_rescue*", "rb_vrescue2", "jit_exec*", "mjit_exec*");

	if (wildcards_match(services, name))
		return ROLE_SERVICE;
	return wildcards_match(dispatch, name) ? ROLE_DISPATCH : ROLE_OTHER;
}

static bool keeps_frame_pointer(const struct runtime_instance *instance __attribute__((unused)),
				uint64_t runtime_addr __attribute__((unused)))
{
	return RUBY_JIT_KEEPS_FRAME_POINTER;
}

const struct runtime ruby_runtime = {
	.language = "ruby",
	.unknown_frame = "[ruby]",
	.usual_names = { "ruby*", "libruby*", "*.rb", "bundle" },
	.recognise = ruby_recognise,
	.attach = attach,
	.detach = detach,
	.describe = describe,
	.line_at = line_at,
	.role_of = role_of,
	.add_frames = ruby_add_frames,
	.find_rule = ruby_find_rule,
	.prepare = prepare,
	.keeps_frame_pointer = keeps_frame_pointer,
};
