/*
 * Each reader checks an entry's identity after it has read all else. The sample saw that identity earlier, so
 * the code existed all the while, and so did the classes that it refers to.
 */
#include "runtimes/hotspot/names.h"

#include "runtimes/hotspot/methods.h"
#include "runtimes/hotspot/scopes.h"

#define MAX_STUB_NAME_SIZE 64

/* A freed nmethod keeps its compile id until it is overwritten, while its classes may be replaced at once. */
static bool is_still_compiled(const struct jvm_reader *reader, const struct runtime_entry *entry)
{
	const struct hotspot_facts *facts = reader->facts;
	uint64_t block = entry->id - facts->block_blob;

	target_memory_expire(reader->memory, block, facts->block_blob + facts->nmethod_size);
	return jvm_number(reader, block + facts->block_used, 1) &&
	       entry->check ==
		       hotspot_compiled_check(
			       jvm_word(reader, entry->id + facts->nmethod_method),
			       jvm_number(reader, entry->id + facts->nmethod_compile_id, sizeof(uint32_t)));
}

static bool is_entry_of(const struct jvm_reader *reader, const struct runtime_entry *entry,
			const struct java_method *method)
{
	return entry->check == hotspot_unread_method_check(method->class_symbol, method->name_symbol) ||
	       entry->check == hotspot_method_check(reader->facts, jvm_word(reader, method->class_symbol),
						    jvm_word(reader, method->name_symbol));
}

static bool describe_method(const struct jvm_reader *reader, const struct java_method *method,
			    struct runtime_code *code)
{
	code->lines = java_method_lines(reader, method, &code->lines_size);
	code->first_line = java_line_at(reader->layout, code->lines, code->lines_size, 0);
	return java_method_names(reader, method, &code->name, &code->file);
}

static bool describe_compiled(const struct jvm_reader *reader, const struct runtime_entry *entry,
			      struct runtime_code *code)
{
	struct java_method method =
		java_method_locate(reader, jvm_word(reader, entry->id + reader->facts->nmethod_method));

	return describe_method(reader, &method, code) && is_still_compiled(reader, entry);
}

static bool describe_interpreted(const struct jvm_reader *reader, const struct runtime_entry *entry,
				 struct runtime_code *code)
{
	struct java_method method = java_method_locate(reader, entry->id);
	struct jvm_reader fresh = jvm_fresh(reader);

	if (!describe_method(reader, &method, code) || !is_entry_of(reader, entry, &method))
		return false;
	/* A method lives as long as its class. */
	target_memory_expire(reader->memory, method.class_symbol, sizeof(uint64_t));
	return jvm_word(&fresh, method.klass + reader->facts->class_name) == method.class_symbol &&
	       is_entry_of(reader, entry, &method);
}

static bool describe_stub(const struct jvm_reader *reader, const struct runtime_entry *entry,
			  struct runtime_code *code)
{
	struct jvm_reader fresh = jvm_fresh(reader);
	uint64_t field = entry->id + reader->facts->blob_name;
	uint64_t name_addr = jvm_word(reader, field);
	char text[MAX_STUB_NAME_SIZE];

	target_memory_string(reader->memory, name_addr, text, sizeof(text));
	code->name = xstrdup(text);
	return text[0] && hotspot_stub_check(name_addr) == entry->check &&
	       jvm_word(&fresh, field) == name_addr;
}

bool hotspot_describe(const struct jvm_reader *reader, const struct runtime_entry *entry,
		      struct runtime_code *code)
{
	static const char *const fixed_names[] = {
		[HOTSPOT_CALL_STUB] = "call_stub",
		[HOTSPOT_TRAMPOLINE] = "to_interp_stub",
		[HOTSPOT_RETURNING] = "Interpreter",
	};
	enum hotspot_code kind = entry->code_kind;

	*code = (struct runtime_code){ .is_compiled =
					       kind != HOTSPOT_INTERPRETED && kind != HOTSPOT_RETURNING };
	if (kind < ARRAY_LEN(fixed_names) && fixed_names[kind]) {
		code->name = xstrdup(fixed_names[kind]);
		return true;
	}
	if (kind == HOTSPOT_STUB       ? describe_stub(reader, entry, code)
	    : kind == HOTSPOT_COMPILED ? describe_compiled(reader, entry, code)
				       : describe_interpreted(reader, entry, code))
		return true;
	free(TAKE(code->name));
	free(TAKE(code->file));
	free(TAKE(code->lines));
	return false;
}

static bool add_inlined(const struct jvm_reader *reader, const struct java_scope *scope,
			runtime_call_list *inlined)
{
	struct java_method method = java_method_locate(reader, scope->method);
	struct runtime_call call;
	size_t size;

	if (!java_method_names(reader, &method, &call.name, &call.file))
		return false;

	AUTO_FREE uint8_t *lines = java_method_lines(reader, &method, &size);

	call.line = java_line_at(reader->layout, lines, size, scope->bytecode_index);
	VEC_PUSH(inlined, call);
	return true;
}

uint32_t hotspot_expand(const struct jvm_reader *reader, const struct runtime_entry *entry,
			const struct runtime_code *code, runtime_call_list *inlined)
{
	if (entry->code_kind != HOTSPOT_COMPILED)
		return java_line_at(reader->layout, code->lines, code->lines_size, entry->position);

	struct java_scope scopes[MAX_SCOPES];
	size_t count = java_scopes_read(reader, entry->id, entry->position, scopes);
	size_t added = 0;

	while (added + 1 < count && add_inlined(reader, &scopes[added], inlined))
		added++;
	if (added + 1 == count && is_still_compiled(reader, entry))
		return java_line_at(reader->layout, code->lines, code->lines_size,
				    scopes[added].bytecode_index);
	for (; added; added--) {
		inlined->len--;
		free(inlined->items[inlined->len].name);
		free(inlined->items[inlined->len].file);
	}
	/* Without this mark, the method would seem to call what its inlined methods call. */
	VEC_PUSH(inlined, (struct runtime_call){ 0 });
	return 0;
}
