/* Any bytes as a perf map and as a jitdump, and the names in them. */
#include "symbols/jit/jitdump.h"
#include "symbols/jit/name.h"
#include "symbols/jit/perf_map.h"

static void look_up_all(struct jit_codes *codes)
{
	CLEANUP(interner_free) struct interner strings = { 0 };

	VEC_EACH(code, &codes->all) {
		struct jit_symbol symbol = { 0 };
		uint32_t position = 0;

		if (!jit_codes_next(codes, code->runtime_addr + code->size - 1, &position))
			abort();
		jit_codes_line(codes, code, code->size / 2);
		jit_name_tidy(interner_text(&codes->strings, code->name),
			      &(struct demangler){ .strings = &strings }, &symbol);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(jit_codes_free) struct jit_codes mapped = { 0 }, dumped = { 0 };
	CLEANUP(jitdump_free) struct jitdump dump = { 0 };

	perf_map_parse(&mapped, cursor_over(data, size));
	jit_codes_withdraw(&mapped, 1);
	perf_map_parse(&mapped, cursor_over(data, size / 2));
	look_up_all(&mapped);
	for (uint64_t at = 0, used = 1; used && at < size; at += used)
		used = jitdump_parse(&dump, &dumped, cursor_over(data + at, size - at), size - at);
	look_up_all(&dumped);
	return 0;
}
