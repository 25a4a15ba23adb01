/* The HotSpot JVM: finding it in a file, and learning one JVM's layout from its own tables. */
#include "base/text.h"
#include "runtimes/hotspot/names.h"
#include "runtimes/hotspot/vm_structs.h"
#include "runtimes/hotspot/walk.h"

#define MAX_FLAGS 4096
#define MAX_CODELETS 1024
#define MAX_NAME_SIZE 64
/* A JVM generates its interpreter within milliseconds. One that still seems not to have is not understood. */
#define MAX_START_NS (2 * NS_PER_SECOND)

struct jvm {
	struct vm_structs vm; /* until it is ready */
	uint64_t give_up_ns;  /* 0 until it has started */
	struct hotspot_facts facts;
};

static bool recognise(struct object *object, const char *file_name, struct runtime_file *found)
{
	struct vm_exports exports;

	if (!strstr(file_name, "libjvm") || !vm_exports_find(object, &exports))
		return false;
	found->facts = xmemdup(&exports, sizeof(exports));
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
	free(jvm);
}

static uint64_t field_word(struct vm_structs *vm, struct target_memory *memory, uint64_t base,
			   const char *names)
{
	return target_memory_word(memory, base + vm_structs_get(vm, names));
}

/* False if the flag cannot be found. */
static bool read_frame_pointer_flag(struct vm_structs *vm, struct target_memory *memory,
				    struct hotspot_facts *facts)
{
	uint64_t flag = field_word(vm, memory, 0, "JVMFlag::flags|Flag::flags");
	uint64_t stride = vm_structs_get(vm, "JVMFlag|Flag");

	for (int i = 0; flag && i < MAX_FLAGS; i++, flag += stride) {
		char name[MAX_NAME_SIZE];

		target_memory_string(memory, field_word(vm, memory, flag, "JVMFlag::_name|Flag::_name"), name,
				     sizeof(name));
		if (!name[0])
			break;
		if (!strcmp(name, "PreserveFramePointer"))
			return target_memory_read(memory,
						  field_word(vm, memory, flag, "JVMFlag::_addr|Flag::_addr"),
						  &facts->preserves_frame_pointer, 1);
	}
	return false;
}

static void extend(struct hotspot_range *range, struct hotspot_range part)
{
	range->start = range->end ? MIN(range->start, part.start) : part.start;
	range->end = MAX(range->end, part.end);
}

/* The interpreter is a queue of codelets. False until the last ones are there; their order varies by version.
 */
static bool read_interpreter(struct vm_structs *vm, struct target_memory *memory, struct hotspot_facts *facts)
{
	uint64_t queue = field_word(vm, memory, 0, "AbstractInterpreter::_code");
	uint64_t start = field_word(vm, memory, queue, "StubQueue::_stub_buffer");
	uint64_t end = start + (uint32_t)field_word(vm, memory, queue, "StubQueue::_queue_end");
	bool has_deoptimization = false;
	bool has_bytecodes = false;

	facts->interpreter = (struct hotspot_range){ start, end };
	facts->method_entries = (struct hotspot_range){ 0 };
	for (uint64_t i = 0, codelet = start, next; i < MAX_CODELETS && codelet < end; i++, codelet = next) {
		char name[MAX_NAME_SIZE];

		next = codelet + (uint32_t)field_word(vm, memory, codelet, "InterpreterCodelet::_size");
		target_memory_string(memory,
				     field_word(vm, memory, codelet, "InterpreterCodelet::_description"),
				     name, sizeof(name));
		if (text_starts_with(name, "method entry point"))
			extend(&facts->method_entries, (struct hotspot_range){ codelet, next });
		has_deoptimization |= text_starts_with(name, "deoptimization entry");
		has_bytecodes |= !strcmp(name, "invokehandle");
	}
	facts->call_stub_return = field_word(vm, memory, 0, "StubRoutines::_call_stub_return_address");
	return has_deoptimization && has_bytecodes;
}

static void read_heap(struct vm_structs *vm, struct target_memory *memory, uint64_t heap, size_t index,
		      struct hotspot_facts *facts)
{
	uint64_t space = heap + vm_structs_get(vm, "CodeHeap::_memory");
	uint64_t segment_map = heap + vm_structs_get(vm, "CodeHeap::_segmap");

	facts->heaps[index] = (struct hotspot_heap){
		.range = { field_word(vm, memory, space, "VirtualSpace::_low"),
			   field_word(vm, memory, space, "VirtualSpace::_high_boundary") },
		.segment_map = field_word(vm, memory, segment_map, "VirtualSpace::_low"),
	};
	facts->segment_bits = field_word(vm, memory, heap, "CodeHeap::_log2_segment_size");
	extend(&facts->code_cache, facts->heaps[index].range);
}

/* Java 8 has one heap, and later versions an array. */
static void read_heaps(struct vm_structs *vm, struct target_memory *memory, struct hotspot_facts *facts)
{
	if (vm_structs_has(vm, "CodeCache::_heap")) {
		read_heap(vm, memory, field_word(vm, memory, 0, "CodeCache::_heap"), 0, facts);
		return;
	}

	uint64_t array = field_word(vm, memory, 0, "CodeCache::_heaps");
	uint64_t items = field_word(vm, memory, array, "GrowableArray<int>::_data");
	uint32_t count = field_word(vm, memory, array, "GrowableArrayBase::_len|GenericGrowableArray::_len");

	for (size_t i = 0; i < MIN(count, HOTSPOT_MAX_HEAPS); i++)
		read_heap(vm, memory, target_memory_word(memory, items + i * sizeof(uint64_t)), i, facts);
}

static void read_offsets(struct vm_structs *vm, struct hotspot_facts *facts)
{
	facts->block_used = vm_structs_get(vm, "HeapBlock::Header::_used");
	facts->block_blob = vm_structs_get(vm, "HeapBlock");
	facts->blob_name = vm_structs_get(vm, "CodeBlob::_name");
	facts->blob_size = vm_structs_get(vm, "CodeBlob::_size");
	facts->blob_header_size = vm_structs_get(vm, "CodeBlob::_header_size");
	facts->blob_frame_size = vm_structs_get(vm, "CodeBlob::_frame_size");
	facts->nmethod_method = vm_structs_get(vm, "nmethod::_method|CompiledMethod::_method");
	facts->nmethod_compile_id = vm_structs_get(vm, "nmethod::_compile_id");
	facts->nmethod_stub_offset = vm_structs_get(vm, "nmethod::_stub_offset");
	facts->nmethod_size = vm_structs_get(vm, "nmethod");
	facts->method_const_method = vm_structs_get(vm, "Method::_constMethod");
	facts->const_method_size = vm_structs_get(vm, "ConstMethod");
	/* No table has this slot. Java 9 added one above it, and made the one code heap several. */
	facts->bytecode_slot = vm_structs_has(vm, "CodeCache::_heap") ? 56 : 64;
	facts->const_method_name_index = vm_structs_get(vm, "ConstMethod::_name_index");
	facts->const_method_pool = vm_structs_get(vm, "ConstMethod::_constants");
	facts->pool_holder = vm_structs_get(vm, "ConstantPool::_pool_holder");
	facts->pool_entries = vm_structs_get(vm, "ConstantPool");
	facts->class_name = vm_structs_get(vm, "Klass::_name");
	facts->symbol_refcount = vm_structs_get(vm, "Symbol::_hash_and_refcount|Symbol::_refcount");
	facts->symbol_length = vm_structs_get(vm, "Symbol::_length");
	facts->symbol_body = vm_structs_get(vm, "Symbol::_body");
}

/* A program may load the library long before it creates a JVM. Until then, generated code is someone else's.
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

static void prepare(struct runtime_instance *instance, struct target_memory *memory, const char *command_line)
{
	struct jvm *jvm = instance->state;
	struct vm_structs *vm = &jvm->vm;
	struct hotspot_facts *facts = &jvm->facts;
	bool is_readable = vm_structs_read(vm, instance->file->facts, instance->bias, memory);
	bool has_interpreter = read_interpreter(vm, memory, facts);

	if (target_memory_has_stalled(memory) ||
	    (is_readable && is_starting(instance, memory, has_interpreter))) {
		/* The tables may have been read before the library had filled them in. */
		if (vm->has_missed || target_memory_has_stalled(memory))
			vm_structs_free(vm);
		return;
	}
	read_heaps(vm, memory, facts);
	read_offsets(vm, facts);

	facts->is_steppable = HOTSPOT_KNOWS_FRAMES && has_interpreter && !vm->has_missed &&
			      facts->code_cache.end &&
			      facts->block_blob + facts->nmethod_size <= HOTSPOT_BLOCK_WORDS * 8;
	if (!read_frame_pointer_flag(vm, memory, facts))
		facts->preserves_frame_pointer = command_line &&
						 strstr(command_line, "-XX:+PreserveFramePointer") &&
						 !strstr(command_line, "-XX:-PreserveFramePointer");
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

static bool describe(const struct runtime_instance *instance, const struct runtime_entry *entry,
		     struct cursor sent __attribute__((unused)), struct target_memory *memory,
		     struct runtime_code *code)
{
	const struct jvm *jvm = instance->state;

	return jvm->facts.is_steppable && hotspot_describe(&jvm->facts, entry, memory, code);
}

const struct runtime hotspot_runtime = {
	.language = "java",
	.unknown_frame = "[java]",
	.usual_names = { "libjvm.so", "java", "javac" },
	.recognise = recognise,
	.attach = attach,
	.detach = detach,
	.describe = describe,
	.find_rule = hotspot_find_rule,
	.prepare = prepare,
	.keeps_frame_pointer = keeps_frame_pointer,
};
