#include "tables/tables.h"

#include "base/hash.h"
#include "base/queue.h"
#include "base/worker.h"

struct tables {
	struct capture *capture;
	struct table_space *space;
	struct queue requests;
	_Atomic size_t unfinished_requests;
	struct worker builder;
	_Atomic bool is_stopping;
	uint32_t list_count;
};

static enum table_state build(struct tables *tables, struct table *table)
{
	CLEANUP(buffer_free) struct buffer block = { 0 };

	/* A table that lacks rules because its file was closed would stop walks for as long as it stands. */
	if (tables->is_stopping || !unwinder_build_table(table->unwinder, &block))
		return TABLE_ABSENT;
	if (!table_space_store(tables->space, block.data, block.len, SPACE_FOR_TABLE, &table->extent))
		return TABLE_REFUSED;
	return TABLE_READY;
}

static void *run_builder(void *context)
{
	struct tables *tables = context;

	for (struct table *table; (table = queue_pop(&tables->requests)); tables->unfinished_requests--)
		table->state = build(tables, table);
	return NULL;
}

struct error *tables_open(struct capture *capture, const struct host *host, uint64_t budget,
			  struct tables **tables)
{
	*tables = NEW(struct tables);
	(*tables)->capture = capture;
	(*tables)->space = table_space_new(capture, host, budget);
	queue_init(&(*tables)->requests);

	struct error *error = worker_start(&(*tables)->builder, "ebprof-tables", run_builder, *tables);

	if (error)
		tables_close(TAKE(*tables));
	return error;
}

void tables_stop(struct tables *tables)
{
	tables->is_stopping = true;
	queue_close(&tables->requests);
	worker_join(&tables->builder);
}

void tables_close(struct tables *tables)
{
	if (!tables)
		return;
	tables_stop(tables);
	queue_destroy(&tables->requests);
	table_space_free(tables->space);
	free(tables);
}

bool tables_are_idle(const struct tables *tables)
{
	return !tables->unfinished_requests;
}

void tables_request(struct tables *tables, struct table *table, struct unwinder *unwinder)
{
	table->unwinder = unwinder;
	table->state = TABLE_BUILDING;
	tables->unfinished_requests++;
	queue_push(&tables->requests, table);
}

void tables_evict(struct tables *tables, struct table *table)
{
	if (table->state == TABLE_READY)
		table_space_discard(tables->space, table->extent);
	table->state = TABLE_ABSENT;
}

/* Never 0 and never small, so that no other word of reused space is likely to pass for it. */
static uint32_t next_version(struct tables *tables)
{
	if (!++tables->list_count)
		tables->list_count++;
	return tables->list_count * 0x9e3779b1U;
}

void tables_publish(struct tables *tables, struct published_list *list, uint32_t pid,
		    struct process_binding process, const struct list_content *content)
{
	size_t count = MIN(content->count, MAX_LIST_MAPPINGS);
	size_t size = count * sizeof(*content->entries);
	struct published_list replaced = { 0 };
	uint64_t content_hash = hash_bytes(content->entries, size, 0);

	for (size_t i = 0; i < content->runtime_count; i++)
		content_hash = hash_bytes(content->runtimes[i], sizeof(*content->runtimes[i]), content_hash);
	if (!list->version || list->content_hash != content_hash) {
		struct mapping_list_header header = { .version = next_version(tables),
						      .count = count,
						      .runtime_count = content->runtime_count };
		CLEANUP(buffer_free) struct buffer block = { 0 };

		buffer_append(&block, &header, sizeof(header));
		buffer_append(&block, content->entries, size);
		for (size_t i = 0; i < content->runtime_count; i++)
			buffer_append(&block, content->runtimes[i], sizeof(*content->runtimes[i]));
		replaced = *list;
		*list = (struct published_list){ .content_hash = content_hash };
		if (table_space_store(tables->space, block.data, block.len, SPACE_FOR_LIST, &list->extent))
			list->version = header.version;
	}
	if (list->version) {
		process.list = list->extent.offset;
		process.list_version = list->version;
		tables->capture->bind(tables->capture, pid, &process);
	}
	tables_withdraw(tables, &replaced);
}

void tables_withdraw(struct tables *tables, struct published_list *list)
{
	if (list->version)
		table_space_discard(tables->space, list->extent);
	*list = (struct published_list){ 0 };
}
