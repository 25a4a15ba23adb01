/* Naming Java frames late: a name counts only if the code is still what the sample saw. */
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
	_Alignas(PAGE) struct {
		void *method;
		uint32_t compile_id;
		bool is_used;
	} nmethod;
};

static const struct hotspot_facts facts = { .nmethod_compile_id = 8,
					    .nmethod_size = 16,
					    .const_method_name_index = 8,
					    .pool_entries = 8,
					    .symbol_refcount = 2,
					    .block_used = 12 };
static const struct jvm_layout layout = { .symbol_body = 6 };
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

#define JVM_TEST(name) cmocka_unit_test_setup_teardown(name, start_jvm, stop_jvm)

int main(void)
{
	const struct CMUnitTest tests[] = {
		JVM_TEST(a_method_has_its_class_and_name_but_no_address),
		JVM_TEST(a_method_whose_symbols_bpf_could_not_read_has_its_name),
		JVM_TEST(code_that_was_replaced_gets_no_name),
		JVM_TEST(code_that_is_replaced_during_the_read_gets_no_name),
		JVM_TEST(memory_that_is_gone_or_is_no_text_gives_no_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
