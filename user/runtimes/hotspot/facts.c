#include "runtimes/hotspot/facts.h"

#include "base/text.h"
#include "object/elf_symbols.h"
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
	struct hotspot_range range = { vm_structs_word(vm, memory, space, "VirtualSpace::_low"),
				       vm_structs_word(vm, memory, space, "VirtualSpace::_high_boundary") };

	facts->heaps[index] = (struct hotspot_heap){ range.start, vm_structs_word(vm, memory, segment_map,
										  "VirtualSpace::_low") };
	facts->segment_bits = vm_structs_word(vm, memory, heap, "CodeHeap::_log2_segment_size");
	extend(&facts->code_cache, range);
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
	facts->nmethod_orig_pc_offset = vm_structs_get(vm, "nmethod::_orig_pc_offset");
	facts->nmethod_deopt_handlers[0] =
		vm_structs_get(vm, "nmethod::_deopt_handler_entry_offset|nmethod::_deopt_handler_offset|"
				   "CompiledMethod::_deopt_handler_begin|nmethod::_deoptimize_offset");
	/* Java 26 has only the first. */
	facts->nmethod_deopt_handlers[1] = vm_structs_get(
		vm, "nmethod::_deopt_mh_handler_offset|CompiledMethod::_deopt_mh_handler_begin|"
		    "nmethod::_deoptimize_mh_offset|nmethod::_deopt_handler_entry_offset|"
		    "nmethod::_deopt_handler_offset");
	facts->nmethod_size = vm_structs_get(vm, "nmethod");
	facts->method_const_method = vm_structs_get(vm, "Method::_constMethod");
	facts->const_method_size = vm_structs_get(vm, "ConstMethod");
	/* No table has this slot. Java 9 added one above it, and made the one code heap several. */
	facts->bytecode_slot = vm_structs_has(vm, "CodeCache::_heap") ? 56 : HOTSPOT_IS_ARM64 ? 72 : 64;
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
	/* Java 8 for arm64 is a port of its own, with other frames. */
	bool is_known = !HOTSPOT_IS_ARM64 || !vm_structs_has(vm, "CodeCache::_heap");

	read_heaps(vm, memory, facts);
	read_offsets(vm, facts);
	if (HOTSPOT_IS_ARM64)
		facts->sender_sp_register =
			(uint32_t)vm_structs_word(vm, memory, 0, "Abstract_VM_Version::_vm_major_version") <
					20
				? 13
				: 19;
	facts->is_steppable = is_known && has_interpreter && !vm->has_missed && facts->code_cache.end &&
			      facts->block_blob + facts->nmethod_size <= HOTSPOT_BLOCK_WORDS * 8;
}

static const char *const variable_names[HOTSPOT_VARIABLE_COUNT] = {
	[HOTSPOT_RETURN_BARRIER] = "_ZN12StubRoutines19_cont_returnBarrierE",
	[HOTSPOT_ENTRY_RETURN] = "_ZN17ContinuationEntry10_return_pcE",
	[HOTSPOT_YIELD_METHOD] = "_ZN13SharedRuntime18_cont_doYield_stubE",
	[HOTSPOT_CONTINUATION_TAIL] = "_ZN28jdk_internal_vm_Continuation12_tail_offsetE",
	[HOTSPOT_CHUNK_CONTINUATION] = "_ZN26jdk_internal_vm_StackChunk12_cont_offsetE",
	[HOTSPOT_CHUNK_PARENT] = "_ZN26jdk_internal_vm_StackChunk14_parent_offsetE",
	[HOTSPOT_CHUNK_SP] = "_ZN26jdk_internal_vm_StackChunk10_sp_offsetE",
	[HOTSPOT_CHUNK_BOTTOM] = "_ZN26jdk_internal_vm_StackChunk14_bottom_offsetE",
	[HOTSPOT_CHUNK_STACK] = "_ZN23InstanceStackChunkKlass16_offset_of_stackE",
};

struct variable_search {
	struct lazy_section *symbol_names;
	uint32_t *elf_addrs;
};

static void note_variable(void *context, const Elf64_Sym *symbol)
{
	const struct variable_search *search = context;

	if (ELF64_ST_TYPE(symbol->st_info) != STT_OBJECT || (symbol->st_size != 4 && symbol->st_size != 8))
		return;

	const char *name = lazy_section_string(search->symbol_names, symbol->st_name);

	for (size_t i = 0; name && i < HOTSPOT_VARIABLE_COUNT; i++)
		if (!strcmp(name, variable_names[i]))
			search->elf_addrs[i] = symbol->st_value;
}

void hotspot_facts_find_variables(struct object *library, struct jvm_file *file)
{
	struct variable_search search = { object_open_section(library, ".strtab"), file->variables };

	memset(file->variables, 0, sizeof(file->variables));
	if (search.symbol_names)
		elf_symbols_each_entry(library, ".symtab", note_variable, &search);
	lazy_section_free(search.symbol_names);
}

void hotspot_facts_read_continuations(struct vm_structs *vm, struct target_memory *memory,
				      const struct jvm_file *file, uint64_t bias, struct hotspot_facts *facts)
{
	uint64_t barrier = target_memory_word(memory, bias + file->variables[HOTSPOT_RETURN_BARRIER]);
	struct hotspot_continuations found = { .library = bias,
					       .return_barrier = barrier - facts->code_cache.start };

	/* No test has virtual threads on arm64. */
	if (HOTSPOT_IS_ARM64)
		return;
	vm->has_missed = false;
	found.has_compressed_references = vm_structs_flag(vm, memory, "-XX:UseCompressedOops");
	found.reference_base =
		vm_structs_word(vm, memory, 0, "CompressedOops::_base|CompressedOops::_narrow_oop._base");
	found.reference_shift =
		vm_structs_word(vm, memory, 0, "CompressedOops::_shift|CompressedOops::_narrow_oop._shift");
	memcpy(found.variables, file->variables, sizeof(found.variables));
	for (size_t i = 0; i < HOTSPOT_VARIABLE_COUNT; i++)
		if (!file->variables[i])
			return;
	/* ZGC leaves no mark on an object that it has moved. */
	if (!vm->has_missed && hotspot_holds(&facts->code_cache, barrier) &&
	    !vm_structs_flag(vm, memory, "-XX:UseZGC"))
		facts->continuations = found;
}
