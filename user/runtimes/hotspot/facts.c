#include "runtimes/hotspot/facts.h"

#include "base/text.h"
#include "runtimes/hotspot/walk.h"

#define MAX_CODELETS 1024
#define MAX_NAME_SIZE 64

static void extend(struct hotspot_range *range, struct hotspot_range part)
{
	range->start = range->end ? MIN(range->start, part.start) : part.start;
	range->end = MAX(range->end, part.end);
}

/* The interpreter is a queue of codelets, whose order varies by version. */
bool hotspot_facts_read_interpreter(struct vm_structs *vm, struct target_memory *memory,
				    struct hotspot_facts *facts)
{
	uint64_t queue = vm_structs_word(vm, memory, 0, "AbstractInterpreter::_code");
	uint64_t start = vm_structs_word(vm, memory, queue, "StubQueue::_stub_buffer");
	uint64_t end = start + (uint32_t)vm_structs_word(vm, memory, queue, "StubQueue::_queue_end");
	bool has_deoptimization = false;
	bool has_bytecodes = false;

	facts->interpreter = (struct hotspot_range){ start, end };
	facts->method_entries = (struct hotspot_range){ 0 };
	for (uint64_t i = 0, codelet = start, next; i < MAX_CODELETS && codelet < end; i++, codelet = next) {
		char name[MAX_NAME_SIZE];

		next = codelet + (uint32_t)vm_structs_word(vm, memory, codelet, "InterpreterCodelet::_size");
		target_memory_string(memory,
				     vm_structs_word(vm, memory, codelet, "InterpreterCodelet::_description"),
				     name, sizeof(name));
		if (text_starts_with(name, "method entry point"))
			extend(&facts->method_entries, (struct hotspot_range){ codelet, next });
		has_deoptimization |= text_starts_with(name, "deoptimization entry");
		has_bytecodes |= !strcmp(name, "invokehandle");
	}
	facts->call_stub_return = vm_structs_word(vm, memory, 0, "StubRoutines::_call_stub_return_address");
	return has_deoptimization && has_bytecodes;
}

static void read_heap(struct vm_structs *vm, struct target_memory *memory, uint64_t heap, size_t index,
		      struct hotspot_facts *facts)
{
	uint64_t space = heap + vm_structs_get(vm, "CodeHeap::_memory");
	uint64_t segment_map = heap + vm_structs_get(vm, "CodeHeap::_segmap");

	facts->heaps[index] = (struct hotspot_heap){
		.range = { vm_structs_word(vm, memory, space, "VirtualSpace::_low"),
			   vm_structs_word(vm, memory, space, "VirtualSpace::_high_boundary") },
		.segment_map = vm_structs_word(vm, memory, segment_map, "VirtualSpace::_low"),
	};
	facts->segment_bits = vm_structs_word(vm, memory, heap, "CodeHeap::_log2_segment_size");
	extend(&facts->code_cache, facts->heaps[index].range);
}

/* Java 8 has one heap, and later versions an array. */
static void read_heaps(struct vm_structs *vm, struct target_memory *memory, struct hotspot_facts *facts)
{
	if (vm_structs_has(vm, "CodeCache::_heap")) {
		read_heap(vm, memory, vm_structs_word(vm, memory, 0, "CodeCache::_heap"), 0, facts);
		return;
	}

	uint64_t array = vm_structs_word(vm, memory, 0, "CodeCache::_heaps");
	uint64_t items = vm_structs_word(vm, memory, array, "GrowableArray<int>::_data");
	uint32_t count =
		vm_structs_word(vm, memory, array, "GrowableArrayBase::_len|GenericGrowableArray::_len");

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
}

void hotspot_facts_read(struct vm_structs *vm, struct target_memory *memory, bool has_interpreter,
			struct hotspot_facts *facts)
{
	read_heaps(vm, memory, facts);
	read_offsets(vm, facts);
	facts->is_steppable = HOTSPOT_KNOWS_FRAMES && has_interpreter && !vm->has_missed &&
			      facts->code_cache.end &&
			      facts->block_blob + facts->nmethod_size <= HOTSPOT_BLOCK_WORDS * 8;
}
