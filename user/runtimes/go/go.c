/* Go's frames are native code, which the unwinder knows. This runtime adds goroutines and pprof labels. */
#include "object/go_module.h"
#include "runtimes/go/goroutines.h"
#include "runtimes/go/process.h"
#include "runtimes/go/walk.h"

#define BUILD_INFO_HEADER_BYTES 32
#define FIRST_MINOR_WITH_LABELS 19 /* that are read here */
#define FIRST_MINOR_WITH_LABEL_SLICES 24

/* The N of "go1.N", which Go 1.18 and later write after the header; or 0. */
static unsigned long read_minor(struct object *object, const struct section_header *build_info)
{
	char text[64] = "";

	object_read(object, build_info->elf_addr + BUILD_INFO_HEADER_BYTES, text, sizeof(text) - 1);

	const char *version = strstr(text, "go1.");

	return version ? strtoul(version + strlen("go1."), NULL, 10) : 0;
}

static bool recognise(struct object *object, const char *file_name __attribute__((unused)),
		      struct runtime_file *found)
{
	const struct section_header *build_info = object_section_header(object, ".go.buildinfo");

	if (!build_info)
		return false;

	unsigned long minor = read_minor(object, build_info);
	struct go_file file = { object, .labels_are_map = minor < FIRST_MINOR_WITH_LABEL_SLICES };

	found->facts = xmemdup(&file, sizeof(file));
	/* The linker leaves this function out of a program that never sets a label. */
	found->needs_no_walk =
		minor < FIRST_MINOR_WITH_LABELS || go_lacks_function(object, "runtime_setProfLabel");
	return true;
}

static void attach(struct runtime_instance *instance)
{
	instance->is_ready = instance->file->needs_no_walk;
}

static void prepare(struct runtime_instance *instance, struct target_memory *memory,
		    const char *command_line __attribute__((unused)))
{
	go_process_open(instance);
	if (!go_process_find_layout(instance, memory))
		return;

	const struct go_file *file = instance->file->facts;
	const struct go_process *process = instance->state;
	const struct go_image image = { process->table, instance->bias, memory };
	uint64_t thread_offset = 0;
	bool finds_goroutine = GO_IS_ARM64 || go_find_thread_offset(&image, &thread_offset);
	struct go_facts facts = {
		.has_labels = finds_goroutine && process->layout.current,
		.labels_are_map = file->labels_are_map,
		.thread_offset = thread_offset,
		.machine_offset = process->layout.machine,
		.current_offset = process->layout.current,
		.labels_offset = process->layout.labels,
	};

	memcpy(instance->description.facts, &facts, sizeof(facts));
	instance->is_ready = true;
}

static void detach(struct runtime_instance *instance)
{
	go_process_free(instance->state);
}

/* Its walk adds only labels, which a sleeping thread does not get. So userspace needs no add_frames(). */
const struct runtime go_runtime = {
	.language = "go",
	.recognise = recognise,
	.attach = attach,
	.prepare = prepare,
	.detach = detach,
	.tasks = &goroutine_reader,
};
