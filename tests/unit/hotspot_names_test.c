/* Naming Java frames late: a name counts only if the code is still what the sample saw. */
#include "runtimes/hotspot/class_names.h"
#include "runtimes/hotspot/methods.h"
#include "runtimes/hotspot/names.h"
#include "tests/unit/seeded.h"

enum {
	PAGE = 4096,
	COMPILE_ID = 77,
	NAME_INDEX = 2
};

struct symbol {
	uint16_t length, refcount, hash;
	char body[58];
};

/* A JVM in this process's memory. Its nmethod has a page of its own, as in a real one. */
struct jvm {
	struct host host;
	unsigned int reads_until_recompiled; /* or 0 */
	struct symbol class_name, method_name;
	struct symbol *klass[1];
	struct {
		void *holder;
		struct symbol *entries[NAME_INDEX + 1];
	} pool;
	struct {
		void *constants;
		uint32_t indices;
	} const_method;
	void *method[1];
	void *inlined_method[1];
	struct {
		void *constants;
		uint32_t indices;
	} inlined_const_method;
	struct symbol inlined_name;
	_Alignas(PAGE) struct {
		void *method;
		uint32_t compile_id;
		bool is_used;
		uint32_t stub_offset, code_offset, pc_descs_offset, pc_descs_end, scopes_offset,
			metadata_offset;
		int16_t frame_complete;
		int32_t pc_descs[5][2];
		uint8_t scopes[64];
		void *metadata[2];
	} nmethod;
};

#define IN_NMETHOD(field) (offsetof(struct jvm, nmethod.field) - offsetof(struct jvm, nmethod))

static const struct hotspot_facts facts = { .nmethod_stub_offset = IN_NMETHOD(stub_offset),
					    .nmethod_compile_id = 8,
					    .nmethod_size = 16,
					    .const_method_name_index = 8,
					    .pool_entries = 8,
					    .symbol_refcount = 2,
					    .block_used = 12 };
static const struct jvm_layout layout = {
	.symbol_body = 6,
	.has_scopes = true,
	.blob_frame_complete = IN_NMETHOD(frame_complete),
	.pc_desc_size = 8,
	.pc_desc_scope = 4,
	.code.offset_field = IN_NMETHOD(code_offset),
	.pc_descs.offset_field = IN_NMETHOD(pc_descs_offset),
	.pc_descs_end.offset_field = IN_NMETHOD(pc_descs_end),
	.scopes.offset_field = IN_NMETHOD(scopes_offset),
	.metadata.offset_field = IN_NMETHOD(metadata_offset),
};
static const struct symbol first_class = { 16, 1, 0x1234, "java/lang/String" };
static const struct symbol first_name = { 8, 1, 0x5678, "hashCode" };

static uint64_t first_word(const struct symbol *symbol)
{
	uint64_t word;

	memcpy(&word, symbol, sizeof(word));
	return word;
}

static uint64_t no_time(const struct host *host, clockid_t clock)
{
	(void)host;
	(void)clock;
	return 0;
}

static size_t read_jvm(const struct host *host, uint32_t tid, uint64_t runtime_addr, void *bytes, size_t size)
{
	struct jvm *jvm = (struct jvm *)host;
	uint64_t offset = runtime_addr - (uint64_t)jvm;

	(void)tid;
	if (offset >= sizeof(*jvm))
		return 0;
	memcpy(bytes, (const char *)jvm + offset, size);
	if (jvm->reads_until_recompiled && !--jvm->reads_until_recompiled)
		jvm->nmethod.compile_id++;
	return size;
}

static int start_jvm(void **state)
{
	struct jvm *jvm = *state = aligned_alloc(PAGE, sizeof(*jvm));

	memset(jvm, 0, sizeof(*jvm));
	jvm->host = (struct host){ .clock_ns = no_time, .read_memory = read_jvm };
	jvm->class_name = first_class;
	jvm->method_name = first_name;
	jvm->klass[0] = &jvm->class_name;
	jvm->pool.holder = jvm->klass;
	jvm->pool.entries[NAME_INDEX] = &jvm->method_name;
	jvm->const_method.constants = &jvm->pool;
	jvm->const_method.indices = NAME_INDEX;
	jvm->method[0] = &jvm->const_method;
	jvm->nmethod.method = jvm->method;
	jvm->nmethod.compile_id = COMPILE_ID;
	jvm->nmethod.is_used = true;
	return 0;
}

static int stop_jvm(void **state)
{
	free(*state);
	return 0;
}

/* With the identity that BPF would have sent for the JVM as it started. `expected` is "" for no name. */
static void assert_named(struct jvm *jvm, enum hotspot_code kind, const char *expected)
{
	struct runtime_entry entry = { (uint64_t)jvm->method,
				       hotspot_method_check(&facts, first_word(&first_class),
							    first_word(&first_name)),
				       .code_kind = kind };
	CLEANUP(target_memory_free) struct target_memory memory = { .host = &jvm->host };
	struct runtime_code code;

	if (kind == HOTSPOT_COMPILED) {
		entry.id = (uint64_t)&jvm->nmethod;
		entry.check = hotspot_compiled_check((uint64_t)jvm->method, COMPILE_ID);
	}
	assert_int_equal(
		hotspot_describe(&(struct jvm_reader){ &facts, &layout, .memory = &memory }, &entry, &code),
		*expected != 0);
	assert_string_equal(code.name ?: "", expected);
	assert_int_equal(code.is_compiled, kind == HOTSPOT_COMPILED);
	free(code.name);
}

static void a_method_has_its_class_and_name_but_no_address(void **state)
{
	struct jvm *jvm = *state;

	assert_named(jvm, HOTSPOT_COMPILED, "java.lang.String.hashCode");
	jvm->class_name.refcount++;
	assert_named(jvm, HOTSPOT_INTERPRETED, "java.lang.String.hashCode");
	jvm->class_name = (struct symbol){ 26, 1, 0, "a/B$$Lambda+0x000080000c01" };
	assert_named(jvm, HOTSPOT_COMPILED, "a.B$$Lambda.hashCode");
}

static void a_method_whose_symbols_bpf_could_not_read_has_its_name(void **state)
{
	struct jvm *jvm = *state;
	struct runtime_entry entry = { (uint64_t)jvm->method,
				       hotspot_unread_method_check((uint64_t)&jvm->class_name,
								   (uint64_t)&jvm->method_name),
				       .code_kind = HOTSPOT_INTERPRETED };
	CLEANUP(target_memory_free) struct target_memory memory = { .host = &jvm->host };
	struct runtime_code code;

	assert_true(
		hotspot_describe(&(struct jvm_reader){ &facts, &layout, .memory = &memory }, &entry, &code));
	assert_string_equal(code.name, "java.lang.String.hashCode");
	free(code.name);
	entry.check++;
	assert_false(
		hotspot_describe(&(struct jvm_reader){ &facts, &layout, .memory = &memory }, &entry, &code));
}

static void code_that_was_replaced_gets_no_name(void **state)
{
	struct jvm *jvm = *state;

	jvm->nmethod.compile_id++;
	assert_named(jvm, HOTSPOT_COMPILED, "");
	/* Another class of the same shape, at the same addresses. */
	jvm->class_name = (struct symbol){ 16, 1, 0x4321, "java/lang/Strung" };
	assert_named(jvm, HOTSPOT_INTERPRETED, "");
}

static void code_that_is_replaced_during_the_read_gets_no_name(void **state)
{
	struct jvm *jvm = *state;

	jvm->reads_until_recompiled = 1;
	assert_named(jvm, HOTSPOT_COMPILED, "");
}

static void memory_that_is_gone_or_is_no_text_gives_no_name(void **state)
{
	struct jvm *jvm = *state;

	jvm->method_name.length = 20;
	assert_named(jvm, HOTSPOT_COMPILED, "");
	jvm->pool.entries[NAME_INDEX] = NULL;
	assert_named(jvm, HOTSPOT_COMPILED, "");
}

static void freed_code_gets_no_name_though_it_keeps_its_compile_id(void **state)
{
	struct jvm *jvm = *state;

	jvm->nmethod.is_used = false;
	assert_named(jvm, HOTSPOT_COMPILED, "");
}

/* The code starts at 1000 and its stubs at 1400. At 1100 is a safepoint in the inlined method, and at 1200
 * one in the method itself. At 1300 is a scope that calls itself. */
static void inline_a_method(struct jvm *jvm)
{
	static const int32_t pc_descs[][2] = {
		{ -1, 0 }, { 100, 6 }, { 200, 1 }, { 300, 11 }, { INT32_MAX, 0 }
	};
	static const uint8_t scopes[] = { 0xff, 0, 1, 4, 9, 0, 1, 2, 1, 9, 0, 11, 2, 1, 9, 0 };

	jvm->inlined_name = (struct symbol){ 6, 1, 0, "length" };
	jvm->pool.entries[1] = &jvm->inlined_name;
	jvm->inlined_const_method.constants = &jvm->pool;
	jvm->inlined_const_method.indices = 1;
	jvm->inlined_method[0] = &jvm->inlined_const_method;
	jvm->nmethod.metadata[0] = jvm->method;
	jvm->nmethod.metadata[1] = jvm->inlined_method;
	jvm->nmethod.code_offset = 1000;
	jvm->nmethod.stub_offset = 1400;
	jvm->nmethod.frame_complete = 12;
	jvm->nmethod.pc_descs_offset = IN_NMETHOD(pc_descs);
	jvm->nmethod.pc_descs_end = jvm->nmethod.scopes_offset = IN_NMETHOD(scopes);
	jvm->nmethod.metadata_offset = IN_NMETHOD(metadata);
	memcpy(jvm->nmethod.pc_descs, pc_descs, sizeof(pc_descs));
	memcpy(jvm->nmethod.scopes, scopes, sizeof(scopes));
}

/* `expected` is "" for no inlined call, and "?" for the mark of calls that could not be read. */
static void assert_inlined(struct jvm *jvm, uint32_t position, const char *expected)
{
	struct runtime_entry entry = { (uint64_t)&jvm->nmethod,
				       hotspot_compiled_check((uint64_t)jvm->method, COMPILE_ID),
				       HOTSPOT_COMPILED, .position = position };
	CLEANUP(target_memory_free) struct target_memory memory = { .host = &jvm->host };
	runtime_call_list inlined = { 0 };

	hotspot_expand(&(struct jvm_reader){ &facts, &layout, .memory = &memory }, &entry,
		       &(struct runtime_code){ 0 }, &inlined);
	assert_int_equal(inlined.len, *expected != 0);
	VEC_EACH(call, &inlined) {
		assert_string_equal(call->name ?: "?", expected);
		free(call->name);
	}
	VEC_FREE(&inlined);
}

static void a_position_has_the_calls_of_its_safepoint(void **state)
{
	struct jvm *jvm = *state;

	inline_a_method(jvm);
	assert_inlined(jvm, 1100, "java.lang.String.length");
	assert_inlined(jvm, 1200, "");
	assert_inlined(jvm, 1004 | HOTSPOT_INTERRUPTED, ""); /* the prologue */
	assert_inlined(jvm, 1050 | HOTSPOT_INTERRUPTED, "java.lang.String.length");
	assert_inlined(jvm, 1110 | HOTSPOT_INTERRUPTED, "java.lang.String.length"); /* the end of its loop */
	assert_inlined(jvm, 1140 | HOTSPOT_INTERRUPTED, "");
	assert_inlined(jvm, 1410 | HOTSPOT_INTERRUPTED, "");
}

static void calls_that_cannot_be_proven_are_marked(void **state)
{
	struct jvm *jvm = *state;

	inline_a_method(jvm);
	assert_inlined(jvm, 1410, "?"); /* deoptimised */
	assert_inlined(jvm, 1300, "?");
	jvm->reads_until_recompiled = 2;
	assert_inlined(jvm, 1100, "?");
	jvm->nmethod.compile_id = COMPILE_ID;
	jvm->pool.entries[1] = NULL;
	assert_inlined(jvm, 1100, "?");
}

static void lines_are_found_in_both_encodings(void **state)
{
	/* Bytecode 0 is in line 300, bytecode 9 in line 302, and bytecode 4 in line 301. */
	static const uint8_t tables[2][10] = { { 0xff, 0, 216, 6, 9 << 3 | 2, 0xff, 9, 1, 0 },
					       { 0xff, 1, 217, 7, 9 << 3 | 2, 0xff, 10, 2, 0 } };
	static const uint32_t lines[][2] = { { 0, 300 }, { 3, 300 },  { 4, 301 },
					     { 8, 301 }, { 50, 302 }, { HOTSPOT_MAX_BYTECODES, 0 } };

	(void)state;
	for (int is_new = 0; is_new < 2; is_new++) {
		struct jvm_layout encoding = { .numbers_avoid_zero = is_new };

		for (size_t i = 0; i < ARRAY_LEN(lines); i++)
			assert_int_equal(java_line_at(&encoding, tables[is_new], 10, lines[i][0]),
					 lines[i][1]);
		assert_int_equal(java_line_at(&encoding, tables[is_new], 6, 5), 0);
	}
}

static void generated_classes_have_the_same_names_in_every_run(void **state)
{
	static const char *const names[][2] = {
		{ "a/B$$Lambda$14", "a.B$$Lambda" },
		{ "a/B$1$$Lambda$14+0x00007f3c80001200", "a.B$1$$Lambda" },
		{ "java/lang/invoke/LambdaForm$MH+0x000080000c01", "java.lang.invoke.LambdaForm$MH" },
		{ "jdk/proxy2/$Proxy17", "jdk.proxy.$Proxy" },
		{ "sun/reflect/GeneratedMethodAccessor8", "sun.reflect.GeneratedMethodAccessor" },
		{ "a/B$$EnhancerBySpringCGLIB$$1f2e$$FastClassBySpringCGLIB$$9c",
		  "a.B$$EnhancerBySpringCGLIB$$FastClassBySpringCGLIB" },
		{ "a/B$HibernateProxy$Zk3x9QaB", "a.B$HibernateProxy" },
		{ "a/Sha256$1", "a.Sha256$1" },
		{ "a/$Proxy2Helper", "a.$Proxy2Helper" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		AUTO_FREE char *name = xstrdup(names[i][0]);

		java_class_name_tidy(name);
		assert_string_equal(name, names[i][1]);
	}
}

#define JVM_TEST(name) cmocka_unit_test_setup_teardown(name, start_jvm, stop_jvm)

int main(void)
{
	const struct CMUnitTest tests[] = {
		JVM_TEST(a_method_has_its_class_and_name_but_no_address),
		JVM_TEST(a_method_whose_symbols_bpf_could_not_read_has_its_name),
		JVM_TEST(code_that_was_replaced_gets_no_name),
		JVM_TEST(code_that_is_replaced_during_the_read_gets_no_name),
		JVM_TEST(memory_that_is_gone_or_is_no_text_gives_no_name),
		JVM_TEST(freed_code_gets_no_name_though_it_keeps_its_compile_id),
		JVM_TEST(a_position_has_the_calls_of_its_safepoint),
		JVM_TEST(calls_that_cannot_be_proven_are_marked),
		cmocka_unit_test(lines_are_found_in_both_encodings),
		cmocka_unit_test(generated_classes_have_the_same_names_in_every_run),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
