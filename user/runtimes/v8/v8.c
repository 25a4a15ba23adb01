/* V8, as Node has it: finding it in a file, and which of its builtins only dispatch. */
#include <stdio.h>

#include "profile/classify/wildcards.h"
#include "runtimes/v8/builtin_rules.h"
#include "runtimes/v8/functions.h"
#include "runtimes/v8/versions.h"
#include "runtimes/v8/walk.h"

/* runtime_file.facts is the layout, and then the blob. */
#define BLOB_OFFSET ((sizeof(struct v8_layout) + 7) / 8 * 8)

static const struct v8_blob *blob_of(const struct runtime_file *file)
{
	return (const struct v8_blob *)((const char *)file->facts + BLOB_OFFSET);
}

static void refuse(struct runtime_file *found, struct v8_version version)
{
	char number[32] = "a V8";

	if (version.major)
		snprintf(number, sizeof(number), "a V8 (%u.%u)", version.major, version.minor);
	snprintf(found->problem_text, sizeof(found->problem_text),
		 "has %s that ebprof cannot read, so only a perf map can name its JavaScript", number);
	found->problem = found->problem_text;
	found->fix =
		version.major
			? "use Node 18, 20, 22 or 24, or --perf-basic-prof --interpreted-frames-native-stack"
			: "give V8 the flags --perf-basic-prof --interpreted-frames-native-stack";
}

static bool recognise(struct object *object, const char *file_name, struct runtime_file *found)
{
	struct v8_version version;
	struct v8_layout layout;

	/* Go's code is a long gap in .eh_frame_hdr too, which would start a search. */
	if (!object_section_header(object, ".gopclntab"))
		found->facts = v8_blob_find(object, BLOB_OFFSET);
	if (!found->facts && !strstr(file_name, "node"))
		return false;

	bool is_readable = v8_layout_find(object, &version, &layout);

	if (!found->facts && !version.major)
		return false;
	if (found->facts)
		found->embedded = (struct embedded_code){ blob_of(found)->builtins, blob_of(found)->count,
							  v8_builtin_rows };
	if (is_readable && found->facts && blob_of(found)->has_names)
		memcpy(found->facts, &layout, sizeof(layout));
	else
		refuse(found, version);
	return true;
}

/* V8 reserves memory for code in many places, so all generated code is taken for its own. */
static void attach(struct runtime_instance *instance)
{
	memcpy(instance->description.facts, instance->file->facts, sizeof(struct v8_layout));
	instance->state = NEW(struct v8_scripts);
	instance->generated_end = UINT64_MAX;
	instance->is_ready = true;
}

static void detach(struct runtime_instance *instance)
{
	v8_scripts_free(instance->state);
	free(instance->state);
}

static bool describe(const struct runtime_instance *instance, const struct runtime_entry *entry,
		     struct cursor sent __attribute__((unused)), struct target_memory *memory,
		     struct runtime_code *code)
{
	struct v8_reader reader = { instance->file->facts, &blob_of(instance->file)->bytecode_sizes,
				    instance->state, memory };

	if (entry->code_kind <= V8_OPTIMIZED)
		return v8_describe(&reader, entry, code);
	if (entry->code_kind == V8_UNREAD)
		return false;
	code->generated = entry->code_kind == V8_REGEXP ? GENERATED_REGEXP : GENERATED_WASM;
	return true;
}

static uint32_t expand(const struct runtime_instance *instance __attribute__((unused)),
		       const struct runtime_entry *entry, const struct runtime_code *code,
		       struct target_memory *memory __attribute__((unused)), runtime_call_list *inlined)
{
	return code->lines ? v8_expand(code, entry->position, inlined) : 0;
}

static enum native_role role_of(const char *name)
{
	wildcards dispatching =
		ANY_OF("Builtins_*Handler", "Builtins_Interpreter*", "Builtins_Baseline*", "Builtins_Call*",
		       "Builtins_Construct*", "Builtins_JS*Entry*", "Builtins_JS*ConstructStub*",
		       "Builtins_CEntry*", "Builtins_Adaptor*", "Builtins_*Trampoline",
		       "v8::internal::Execution::*", "v8::internal::(anonymous namespace)::Invoke*");

	return wildcards_match(dispatching, name) ? ROLE_DISPATCH : ROLE_OTHER;
}

static bool keeps_frame_pointer(const struct runtime_instance *instance __attribute__((unused)),
				uint64_t runtime_addr __attribute__((unused)))
{
	return true;
}

const struct runtime v8_runtime = {
	.language = "javascript",
	.unknown_frame = "[javascript]",
	.usual_names = { "node", "nodejs", "libnode.so*" },
	.recognise = recognise,
	.attach = attach,
	.detach = detach,
	.describe = describe,
	.expand = expand,
	.role_of = role_of,
	.find_rule = v8_find_rule,
	.proves_late_reads = true,
	.keeps_frame_pointer = keeps_frame_pointer,
};
