/* What the fuzzers of Lua and of LuaJIT share. */
#pragma once

#include "runtimes/lua/frames.h"
#include "tests/fuzz/image.h"

/* A sleeping thread in an image. */
struct lua_target {
	struct walked_frame frames[6];
	size_t frame_count;
	struct unwind_state watched;
};

static inline void describe_bytes(struct runtime_instance *instance, const struct runtime_entry *entry,
				  struct cursor sent, struct target_memory *memory, struct buffer *names)
{
	const struct runtime *runtime = instance->file->runtime;
	struct runtime_code code;

	if (!runtime->describe(instance, entry, sent, memory, &code))
		return;
	assert(code.is_internal || code.name[0]);
	buffer_printf(names, "%s@%u;", code.name ?: "", runtime->line_at(&code, entry->position));
	free_names(&code, &(runtime_call_list){ 0 });
}

static inline struct cursor find_sent(const runtime_host *host, uint64_t id)
{
	for (struct cursor sent = cursor_over(host->attachments.data, host->attachments.len);
	     cursor_left(&sent);) {
		const struct attachment_record *header = (const void *)cursor_take(&sent, sizeof(*header));
		struct cursor text = cursor_split(&sent, header->size);

		if (header->kind == ATTACHMENT_CODE && header->address == id)
			return text;
	}
	return cursor_over(NULL, 0);
}

/* Walks the target, and names its frames from the outermost. `expected` is NULL for a damaged image. */
static inline void walk_lua(struct image *image, struct runtime_file *file, const struct lua_target *target,
			    struct cursor input, const char *expected)
{
	AUTO_FREE runtime_host *host = NEW(runtime_host);
	struct target_memory memory = { .host = &image->host };
	struct stack_memory stack = { .live = &memory };
	struct runtime_instance instance = { .file = file };
	CLEANUP(buffer_free) struct buffer names = { 0 };

	file->runtime->attach(&instance);
	host->memory = &memory;
	host->stack = &stack;
	host->frames = target->frames;
	host->frame_count = target->frame_count;
	host->runtime.description = instance.description;
	host->runtime.native =
		(struct native_walk){ .leaf_sp = UINT32_MAX, .watched_kind = 1, .watched = target->watched };
	host->state = target->watched;
	if (file->runtime->find_rule) {
		enum walk_stop stop = file->runtime->find_rule(host);

		assert(stop ? !expected : host->runtime.rule.kind == UNWIND_CFA);
		host->runtime.native.leaf_sp = 0;
		assert(!file->runtime->find_rule(host) || !expected);
		host->runtime.entry_count = 0;
	}
	file->runtime->add_frames(host);
	for (size_t i = MIN(host->runtime.entry_count, 8); i; i--) {
		const struct runtime_entry *entry = &host->runtime.entries[i - 1];

		if (entry->type == ENTRY_HEAP)
			describe_bytes(&instance, entry, find_sent(host, entry->id), &memory, &names);
	}
	assert(!expected || !strcmp(buffer_text(&names), expected));
	describe_bytes(&instance, &(struct runtime_entry){ 0 }, cursor_split(&input, sizeof(struct lua_code)),
		       &memory, &names);
	file->runtime->detach(&instance);
	buffer_free(&host->attachments);
	target_memory_free(&memory);
}
