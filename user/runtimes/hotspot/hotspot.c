/* The HotSpot JVM: finding it in a file, and learning one JVM's layout from its own tables. */
#include "base/text.h"
#include "runtimes/hotspot/facts.h"
#include "runtimes/hotspot/names.h"
#include "runtimes/hotspot/threads.h"
#include "runtimes/hotspot/walk.h"

/* A JVM generates its interpreter within milliseconds. One that still seems not to have is not understood. */
#define MAX_START_NS (2 * NS_PER_SECOND)
#define MAX_RELEASE_SIZE 48
#define PERF_MAP_FIX "run jcmd PID Compiler.perfmap before the recording ends"

struct jvm {
	struct vm_structs vm; /* until it is ready */
	uint64_t give_up_ns;  /* 0 until it has started */
	struct hotspot_facts facts;
	struct jvm_layout layout;
	struct java_threads threads;
	char *problem;
};

static bool recognise(struct object *object, const char *file_name, struct runtime_file *found)
{
	struct jvm_file file;

	if (text_starts_with(file_name, "libj9vm")) {
		found->problem = "is the JVM OpenJ9, whose Java frames ebprof cannot read";
		found->fix = "start it with -Xjit:perfTool for the names of compiled methods";
		return true;
	}
	if (!strstr(file_name, "libjvm") || !vm_exports_find(object, &file.exports))
		return false;
	hotspot_facts_find_variables(object, &file);
	found->facts = xmemdup(&file, sizeof(file));
	return true;
}

/* The tables are filled in as the library starts, so they are read only once it has generated some code. */
static void attach(struct runtime_instance *instance)
{
	instance->state = NEW(struct jvm);
	instance->generated_end = UINT64_MAX;
}

static void detach(struct runtime_instance *instance)
{
	struct jvm *jvm = instance->state;

	vm_structs_free(&jvm->vm);
	java_threads_free(&jvm->threads);
	free(jvm->problem);
	free(jvm);
}

/*
 * A program may load the library long before it creates a JVM. Until then, generated code is someone else's.
 */
static bool is_starting(struct runtime_instance *instance, struct target_memory *memory, bool has_interpreter)
{
	struct jvm *jvm = instance->state;
	uint64_t now_ns = host_now_ns(memory->host);
	bool has_begun = jvm->facts.interpreter.start || jvm->vm.has_missed;

	instance->generated_end = has_begun ? UINT64_MAX : 0;
	if (has_begun && !jvm->give_up_ns)
		jvm->give_up_ns = now_ns + MAX_START_NS;
	return !has_interpreter && (!has_begun || now_ns < jvm->give_up_ns);
}

/* NULL if there is none. */
static char *find_problem(struct jvm *jvm, struct target_memory *memory, bool is_readable)
{
	const char *fix = jvm->facts.preserves_frame_pointer
				  ? PERF_MAP_FIX
				  : "start it with -XX:+PreserveFramePointer, and " PERF_MAP_FIX;
	char release[MAX_RELEASE_SIZE];

	if (!is_readable)
		return xasprintf(
			"ebprof could not read a HotSpot JVM's memory; unless the JVM had exited, give ebprof CAP_SYS_PTRACE, or %s",
			fix);
	if (jvm->layout.has_scopes && jvm->layout.has_lines)
		return NULL;
	target_memory_string(memory,
			     vm_structs_word(&jvm->vm, memory, 0, "Abstract_VM_Version::_s_vm_release"),
			     release, sizeof(release));

	AUTO_FREE char *version = text_clean(release[0] ? release : "of an unknown version");

	if (jvm->facts.is_steppable)
		return xasprintf("ebprof cannot read the %s of HotSpot %s; try a newer ebprof",
				 jvm->layout.has_scopes ? "line numbers" : "inlined methods", version);
	return xasprintf("ebprof cannot read the Java frames of HotSpot %s; %s", version, fix);
}

static void prepare(struct runtime_instance *instance, struct target_memory *memory, const char *command_line)
{
	struct jvm *jvm = instance->state;
	struct vm_structs *vm = &jvm->vm;
	struct hotspot_facts *facts = &jvm->facts;
	const struct jvm_file *file = instance->file->facts;
	bool is_readable = vm_structs_read(vm, &file->exports, instance->bias, memory);
	bool has_interpreter = hotspot_facts_read_interpreter(vm, memory, facts);

	if (target_memory_has_stalled(memory) ||
	    (is_readable && is_starting(instance, memory, has_interpreter))) {
		/* The tables may have been read before the library had filled them in. */
		if (vm->has_missed || target_memory_has_stalled(memory))
			vm_structs_free(vm);
		return;
	}
	hotspot_facts_read(vm, memory, has_interpreter, facts);
	vm_structs_read_flags(vm, memory);
	facts->preserves_frame_pointer =
		vm_structs_has(vm, "-XX:PreserveFramePointer")
			? vm_structs_flag(vm, memory, "-XX:PreserveFramePointer")
			: command_line && strstr(command_line, "-XX:+PreserveFramePointer") &&
				  !strstr(command_line, "-XX:-PreserveFramePointer");
	hotspot_facts_read_continuations(vm, memory, file, instance->bias, facts);
	jvm_layout_read(vm, memory, facts, &jvm->layout);
	java_threads_read_layout(vm, memory, &jvm->layout, &jvm->threads);
	instance->problem = jvm->problem = find_problem(jvm, memory, is_readable);
	memcpy(instance->description.facts, facts, sizeof(*facts));
	instance->generated_start = facts->is_steppable ? facts->code_cache.start : 0;
	instance->generated_end = facts->is_steppable ? facts->code_cache.end : UINT64_MAX;
	instance->is_ready = true;
	vm_structs_free(vm);
}

static bool keeps_frame_pointer(const struct runtime_instance *instance, uint64_t runtime_addr)
{
	return hotspot_keeps_frame_pointer(&((const struct jvm *)instance->state)->facts, runtime_addr);
}

static struct jvm_reader reader_of(const struct jvm *jvm, struct target_memory *memory)
{
	return (struct jvm_reader){ &jvm->facts, &jvm->layout, .memory = memory };
}

/* The arguments and results of describe() or expand(), whose reads are one batch. */
struct naming {
	struct jvm_reader reader;
	const struct runtime_entry *entry;
	struct runtime_code code;
	bool is_described;
	runtime_call_list inlined;
	uint32_t line;
};

static void run_describe(void *argument)
{
	struct naming *naming = argument;

	naming->is_described = hotspot_describe(&naming->reader, naming->entry, &naming->code);
}

static void run_expand(void *argument)
{
	struct naming *naming = argument;

	naming->line = hotspot_expand(&naming->reader, naming->entry, &naming->code, &naming->inlined);
}

static bool describe(const struct runtime_instance *instance, const struct runtime_entry *entry,
		     struct cursor sent __attribute__((unused)), struct target_memory *memory,
		     struct runtime_code *code)
{
	struct naming naming = { reader_of(instance->state, memory), .entry = entry };

	if (!naming.reader.facts->is_steppable || !target_memory_batch(memory, run_describe, &naming))
		return false;
	*code = naming.code;
	return naming.is_described;
}

static uint32_t expand(const struct runtime_instance *instance, const struct runtime_entry *entry,
		       const struct runtime_code *code, struct target_memory *memory,
		       runtime_call_list *inlined)
{
	struct naming naming = { reader_of(instance->state, memory), entry, .code = *code };

	/*
	 * Only a compiled method needs reads. If the batch stalls, every later read fails, so the direct call
	 * appends a call without a name, which stands for unknown inlined calls.
	 */
	if (entry->code_kind != HOTSPOT_COMPILED || !target_memory_batch(memory, run_expand, &naming))
		return hotspot_expand(&naming.reader, entry, code, inlined);
	VEC_EACH(call, &naming.inlined)
		VEC_PUSH(inlined, *call);
	VEC_FREE(&naming.inlined);
	return naming.line;
}

static char *thread_name(struct runtime_instance *instance, uint32_t inner_tid, const char *kernel_name,
			 struct target_memory *memory)
{
	struct jvm *jvm = instance->state;
	struct jvm_reader reader = reader_of(jvm, memory);

	return java_thread_name(&reader, &jvm->threads, inner_tid, kernel_name);
}

const struct runtime hotspot_runtime = {
	.language = "java",
	.unknown_frame = "[java]",
	.usual_names = { "libjvm.so", "java", "javac" },
	.recognise = recognise,
	.attach = attach,
	.detach = detach,
	.describe = describe,
	.expand = expand,
	.thread_name = thread_name,
	.find_rule = hotspot_find_rule,
	.prepare = prepare,
	.keeps_frame_pointer = keeps_frame_pointer,
};
