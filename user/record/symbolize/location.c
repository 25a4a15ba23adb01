#include "record/symbolize/location.h"

#include <inttypes.h>

#include "base/text.h"

/* What the frames of one location share. */
struct origin {
	struct profile *profile;
	module_id module;
	enum code_kind kind;
	struct profile_frame frame; /* its address, mapping and extent */
	frame_list *frames;
	const struct runtime *runtime; /* if the code is an interpreter's own */
	enum interpreter_part part;
};

static module_id add_module(struct profile *profile, const char *name, const char *path, const char *build_id)
{
	return profile_module(profile, (struct profile_module){ profile_string(profile, name),
								profile_string(profile, path),
								profile_string(profile, build_id) });
}

static void mark_dispatch(const struct origin *origin, const char *name, struct profile_function *function)
{
	enum native_role role = origin->runtime->role_of(name);
	bool is_part = origin->part == LOOP_CALLER ? function->flags & FUNCTION_UNNAMED : origin->part;

	if (role == ROLE_SERVICE || (role == ROLE_OTHER && !is_part))
		return;
	function->flags |= FUNCTION_DISPATCH;
	if (origin->part == BYTECODE_WORK)
		function->kind = KIND_INTERPRETED;
}

static void add_frame(const struct origin *origin, const struct source_frame *named, uint32_t inline_depth,
		      uint16_t flags)
{
	struct profile_function function = {
		.name = profile_string(origin->profile, named->name),
		.module = origin->module,
		.file = profile_string(origin->profile, named->file),
		.kind = origin->kind,
		.flags = flags,
		.language = profile_string(origin->profile, named->language),
		.start_line = named->start_line,
	};

	if (origin->runtime && origin->runtime->role_of)
		mark_dispatch(origin, named->name, &function);

	struct profile_frame frame = origin->frame;

	frame.function = profile_function(origin->profile, function);
	frame.line = named->line;
	frame.inline_depth = inline_depth;
	VEC_PUSH(origin->frames, profile_frame(origin->profile, frame));
}

static void add_stand_in(const struct origin *origin, const char *name)
{
	add_frame(origin, &(struct source_frame){ .name = name }, 0, FUNCTION_UNNAMED);
}

static void set_extent(struct origin *origin, uint64_t addr, uint64_t start, uint32_t size)
{
	if (addr - start >= size)
		return;
	origin->frame.symbol_offset = addr - start;
	origin->frame.symbol_size = size;
}

/* Readers count from where the file's first segment begins, which is not 0 in a file that is not PIE. */
static void set_address(struct origin *origin, const struct object_facts *facts, uint64_t addr)
{
	size_t count = facts ? facts->segment_count : 0;
	uint64_t base = count ? facts->segments[0].elf_addr - facts->segments[0].file_offset : 0;

	origin->frame.address = addr - base;
	for (size_t i = 0; i < count; i++) {
		const struct object_segment *segment = &facts->segments[i];
		uint64_t start = segment->elf_addr - base;

		if (addr - segment->elf_addr < segment->file_size)
			origin->frame.mapping = profile_mapping(
				origin->profile, (struct profile_mapping){ start, start + segment->file_size,
									   segment->file_offset });
	}
}

static void add_file_frames(struct origin *origin, struct module *module, uint64_t addr)
{
	const struct object_facts *facts = module->object ? object_facts(module->object) : NULL;
	struct named_address named =
		facts ? module_names_lookup(&module->names, module->object, module->unwinder, addr)
		      : (struct named_address){ .function_elf_addr = addr };

	origin->module =
		add_module(origin->profile, module->name, module->path, facts ? facts->build_id : "");
	set_address(origin, facts, addr);
	set_extent(origin, addr, named.function_elf_addr, named.function_size);
	for (uint32_t depth = 0; depth < named.count; depth++)
		add_frame(origin, &module->names.frames.items[named.first + depth], depth, 0);
	if (named.count)
		return;

	const struct embedded_function *embedded = embedded_find(&module->runtime_file.embedded, addr);

	if (embedded && embedded->name) {
		set_extent(origin, addr, embedded->elf_addr, embedded->size);
		add_frame(origin, &(struct source_frame){ .name = embedded->name }, 0, 0);
		return;
	}

	/* Not [[vdso]+0x10]. */
	bool is_bracketed = module->name[0] == '[' && text_ends_with(module->name, "]");
	AUTO_FREE char *name = xasprintf("[%.*s+0x%" PRIx64 "]", (int)strlen(module->name) - 2 * is_bracketed,
					 module->name + is_bracketed, named.function_elf_addr);

	add_stand_in(origin, name);
}

static void add_jit_frame(struct origin *origin, struct place place)
{
	static const char *const labels[] = { [GENERATED_REGEXP] = "[regexp]", [GENERATED_WASM] = "[wasm]" };
	struct jit_symbols *jit = place.module->names.jit;
	const char *label = labels[place.generated_code];
	struct jit_symbol symbol;

	origin->module = add_module(origin->profile, JIT_MODULE_NAME, "", "");
	origin->kind = KIND_JIT;
	if (!jit || !jit_symbols_lookup(jit, place.addr, jit_symbols_slot_start_ns(jit, place.time_slot),
					jit_symbols_slot_start_ns(jit, place.time_slot + 1), &symbol)) {
		add_frame(origin, &(struct source_frame){ .name = label ?: JIT_MODULE_NAME }, 0,
			  label ? 0 : FUNCTION_UNNAMED);
		return;
	}
	if (symbol.is_interpreted)
		origin->kind = KIND_INTERPRETED;
	add_frame(origin, &symbol.frame, 0, 0);
}

static bool is_tracing(const char *name)
{
	static const char *const prefixes[] = { "bpf_prog_",    "bpf_trace_run", "__bpf_trace_",
						"__traceiter_", "bpf_get_stack", "perf_trace_",
						"perf_syscall_" };

	for (size_t i = 0; i < ARRAY_LEN(prefixes); i++)
		if (text_starts_with(name, prefixes[i]))
			return true;
	return false;
}

/* No absolute address goes into a profile: it would give away where the kernel lies. */
static void add_kernel_frame(struct origin *origin, struct kernel_symbols *kernel, uint64_t addr,
			     bool is_traced)
{
	struct kernel_symbol symbol = { .module = "" };
	/*
	 * The address was taken for a return address, but an interrupt may come at a function's first byte.
	 */
	bool is_named = kernel_symbols_lookup(kernel, addr, &symbol) ||
			kernel_symbols_lookup(kernel, addr + 1, &symbol);

	if (is_traced && (is_named ? is_tracing(symbol.name) : kernel_symbols_text_start(kernel) != 0))
		return;
	origin->kind = KIND_KERNEL;
	if (is_named && symbol.module[0]) {
		AUTO_FREE char *name = xasprintf("[%s]", symbol.module);

		origin->module = add_module(origin->profile, name, name, "");
	} else {
		origin->module =
			add_module(origin->profile, "[kernel]", "[kernel]", kernel_symbols_build_id(kernel));
		if (is_named) {
			origin->frame.address = addr - kernel_symbols_text_start(kernel);
			set_extent(origin, addr, symbol.runtime_addr, symbol.size);
		}
	}
	if (is_named)
		add_frame(origin, &(struct source_frame){ .name = symbol.name }, 0, 0);
	else
		add_stand_in(origin, "[kernel]");
}

void symbolize_location(struct profile *profile, struct kernel_symbols *kernel, struct place place,
			frame_list *frames)
{
	struct module *module = place.module;
	struct origin origin = { profile, .kind = KIND_NATIVE, .frame.address = NO_ADDRESS,
				 .frames = frames };

	switch (module->kind) {
	case MODULE_FILE:
	case MODULE_UNREADABLE:
		origin.runtime = module->runtime_file.runtime;
		origin.part = place.interpreter_part;
		add_file_frames(&origin, module, place.addr);
		break;
	case MODULE_RUNTIME:
		VEC_PUSH(frames, place.frame);
		break;
	case MODULE_JIT:
		add_jit_frame(&origin, place);
		break;
	case MODULE_KERNEL:
	case MODULE_TRACED_KERNEL:
		add_kernel_frame(&origin, kernel, place.addr, module->kind == MODULE_TRACED_KERNEL);
		break;
	case MODULE_LABEL:
		VEC_PUSH(frames, profile_label(profile, profile_text(profile, place.label)));
		break;
	default:
		add_stand_in(&origin, "[unknown]");
		break;
	}
}
