/* Joins the sources of rules. Once a file's spans are known they never change, so lookups take no lock. */
#include "unwind/unwinder.h"

#include <pthread.h>
#include <stdatomic.h>

#include "unwind/cfi_fixes.h"
#include "unwind/eh_frame.h"
#include "unwind/go_rules.h"
#include "unwind/infer/code_cache.h"
#include "unwind/table.h"

/* Start-up stubs and PLTs leave this much undescribed in any file. */
#define USUAL_REST_SIZE 512
#define USUAL_REST_SHARE 16
/* To check its small functions, a table's builder reads all of a file's code. */
#define MAX_CHECKED_CODE_SIZE (32U << 20)
#define TABLE_READ_AHEAD (32U << 10)

struct unwinder {
	struct object *object;
	const struct machine *machine; /* NULL: there are no rules */
	struct object *(*find_debug_file)(void *context);
	void *debug_file_context;
	struct embedded_code embedded;

	pthread_mutex_t load_lock;
	atomic_bool is_loaded;
	struct go_table *go;
	struct eh_frame eh_frame;
	struct cfi_section debug_frame;
	struct spans spans;
	atomic_bool *is_sound; /* for each span: it was checked, and needs no fix. NULL if none is checked */
	struct code_cache *code;
};

struct unwinder *unwinder_new(struct object *object)
{
	struct unwinder *unwinder = NEW(struct unwinder);
	const struct object_facts *facts = object_facts(object);

	unwinder->object = object;
	unwinder->machine = facts->is_64_bit ? machine_find(facts->machine) : NULL;
	unwinder->debug_frame.is_debug_frame = true;
	pthread_mutex_init(&unwinder->load_lock, NULL);
	return unwinder;
}

void unwinder_free(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	code_cache_free(unwinder->code);
	free(unwinder->is_sound);
	eh_frame_close(&unwinder->eh_frame);
	spans_free(&unwinder->spans);
	go_table_free(unwinder->go);
	pthread_mutex_destroy(&unwinder->load_lock);
	free(unwinder);
}

void unwinder_offer_debug_file(struct unwinder *unwinder, struct object *(*find)(void *context),
			       void *context)
{
	unwinder->find_debug_file = find;
	unwinder->debug_file_context = context;
}

void unwinder_offer_embedded(struct unwinder *unwinder, struct embedded_code code)
{
	unwinder->embedded = code;
}

static bool find_debug_frame(struct unwinder *unwinder)
{
	uint64_t rest_size = spans_rest_size(&unwinder->spans);
	struct object_section *data = &unwinder->debug_frame.data;

	/* Go's repeats its own table, so it is not worth unpacking for the sake of a few stubs. */
	if (rest_size > (unwinder->go ? spans_code_size(&unwinder->spans) / USUAL_REST_SHARE : 0) &&
	    object_section(unwinder->object, ".debug_frame", data))
		return true;
	if (!unwinder->find_debug_file || rest_size <= USUAL_REST_SIZE ||
	    rest_size <= spans_code_size(&unwinder->spans) / USUAL_REST_SHARE)
		return false;
	struct object *debug_file = unwinder->find_debug_file(unwinder->debug_file_context);

	return debug_file && object_section(debug_file, ".debug_frame", data);
}

/* False if the file was released meanwhile, when what seemed absent may only have been out of reach. */
static bool load_spans(struct unwinder *unwinder)
{
	spans_start(&unwinder->spans, unwinder->object);
	unwinder->go = go_table_open(unwinder->object);
	if (unwinder->go)
		spans_add_go(&unwinder->spans, unwinder->go);
	if (unwinder->embedded.add_rows)
		spans_add_embedded(&unwinder->spans, &unwinder->embedded);
	eh_frame_open(&unwinder->eh_frame, unwinder->object);
	if (eh_frame_hold_all(&unwinder->eh_frame))
		spans_add_cfi(&unwinder->spans, unwinder->object, &unwinder->eh_frame.cfi);
	eh_frame_let_go(&unwinder->eh_frame);
	if (!object_is_readable(unwinder->object)) {
		eh_frame_close(&unwinder->eh_frame);
		spans_free(&unwinder->spans);
		go_table_free(TAKE(unwinder->go));
		return false;
	}
	if (find_debug_frame(unwinder))
		spans_add_cfi(&unwinder->spans, unwinder->object, &unwinder->debug_frame);
	spans_add_rest(&unwinder->spans);
	if (spans_code_size(&unwinder->spans) <= MAX_CHECKED_CODE_SIZE)
		unwinder->is_sound = xcalloc(unwinder->spans.all.len + 1, sizeof(*unwinder->is_sound));
	unwinder->code = code_cache_new(unwinder->machine, unwinder->object, &unwinder->spans);
	return true;
}

static bool load(struct unwinder *unwinder)
{
	if (!unwinder->is_loaded) {
		pthread_mutex_lock(&unwinder->load_lock);
		if (!unwinder->is_loaded)
			unwinder->is_loaded = !unwinder->machine || load_spans(unwinder);
		pthread_mutex_unlock(&unwinder->load_lock);
	}
	return unwinder->is_loaded;
}

static const struct span *find_span(struct unwinder *unwinder, uint64_t elf_addr)
{
	return load(unwinder) ? spans_find(&unwinder->spans, elf_addr) : NULL;
}

/* Reads the rows of functions, one after another. */
struct row_reader {
	struct unwind_rows rows; /* never empty after a read; the first starts with the span */
	struct cie cies[SPAN_CODE];
	struct code_reader code;
};

static struct row_reader new_row_reader(const struct unwinder *unwinder, size_t read_ahead)
{
	return (struct row_reader){
		.code = { .machine = unwinder->machine, .object = unwinder->object, .read_ahead = read_ahead }
	};
}

static void row_reader_free(struct row_reader *reader)
{
	rows_free(&reader->rows);
	buffer_free(&reader->code.bytes);
}

static bool needs_check(const struct unwinder *unwinder, const struct span *span)
{
	return unwinder->is_sound && (span->source == SPAN_EH_FRAME || span->source == SPAN_DEBUG_FRAME) &&
	       !unwinder->is_sound[span - unwinder->spans.all.items];
}

static bool read_embedded_rows(const struct unwinder *unwinder, const struct embedded_function *function,
			       struct unwind_rows *rows)
{
	AUTO_FREE uint8_t *bytes = xmalloc(function->size);
	bool is_read =
		object_read(unwinder->object, function->elf_addr, bytes, function->size) == function->size;

	rows_add_kind(rows, function->elf_addr, UNWIND_NONE);
	if (is_read)
		unwinder->embedded.add_rows(unwinder->machine, function, bytes, rows);
	return is_read;
}

/* False if the file could not give all that the rows need. */
static bool read_rows(const struct unwinder *unwinder, const struct span *span, struct row_reader *reader)
{
	const struct cfi_section *cfi =
		span->source == SPAN_EH_FRAME ? &unwinder->eh_frame.cfi : &unwinder->debug_frame;
	struct address_range range = span_range(&unwinder->spans, span);
	struct cie *cie = &reader->cies[span->source];
	struct go_function function;
	struct fde fde;
	uint64_t next;
	bool is_whole = true;

	reader->rows.len = 0;
	if (span->source == SPAN_EMBEDDED)
		is_whole = read_embedded_rows(unwinder, &unwinder->embedded.items[span->ref], &reader->rows);
	else if (span->source == SPAN_GO && go_table_function(unwinder->go, span->ref, &function))
		is_whole =
			go_rows(unwinder->machine, unwinder->object, unwinder->go, &function, &reader->rows);
	else if (span->source == SPAN_GO || !cfi_read_fde(cfi, span->ref, cie, &fde, &next))
		rows_add_kind(&reader->rows, 0, UNWIND_NONE);
	else if (cfi_rows(unwinder->machine, cfi, cie, &fde, &reader->rows))
		is_whole = cfi_fix_throw(&reader->code, range, &reader->rows) != CFI_UNCHECKED;
	else if (needs_check(unwinder, span) &&
		 cfi_fix_assembly(&reader->code, range, &reader->rows) == CFI_SOUND)
		atomic_store_explicit(&unwinder->is_sound[span - unwinder->spans.all.items], true,
				      memory_order_relaxed);
	reader->rows.items[0].elf_addr = range.start;
	return is_whole;
}

/* A return address is looked up one byte lower, so a fiber's exit needs the byte before it. */
static bool takes_byte_before(const struct unwinder *unwinder, const struct span *span,
			      struct row_reader *reader)
{
	const struct span *first = unwinder->spans.all.items;

	if (!span || span == first || span == first + unwinder->spans.all.len || !needs_check(unwinder, span))
		return false;
	return cfi_is_fiber_exit(&reader->code, span_range(&unwinder->spans, span));
}

static const struct code_rules *code_rules_at(struct unwinder *unwinder, const struct span *span,
					      uint64_t elf_addr)
{
	return code_cache_get(unwinder->code, span_range(&unwinder->spans, span), elf_addr);
}

static struct unwind_rule described_rule(struct unwinder *unwinder, const struct span *span,
					 uint64_t elf_addr, struct row_reader *reader)
{
	bool is_eh_frame = span->source == SPAN_EH_FRAME;

	reader->rows.len = 0;
	if (!is_eh_frame || eh_frame_hold_fde(&unwinder->eh_frame, span->ref))
		read_rows(unwinder, span, reader);
	if (is_eh_frame)
		eh_frame_let_go(&unwinder->eh_frame);
	while (reader->rows.len && VEC_LAST(&reader->rows).elf_addr > elf_addr)
		reader->rows.len--;
	return reader->rows.len ? VEC_LAST(&reader->rows).rule : (struct unwind_rule){ 0 };
}

bool unwinder_rule(struct unwinder *unwinder, uint64_t elf_addr, struct unwind_rule *rule)
{
	const struct span *span = find_span(unwinder, elf_addr);
	bool is_last_byte = !span || span_range(&unwinder->spans, span).end == elf_addr + 1;
	CLEANUP(row_reader_free) struct row_reader reader = new_row_reader(unwinder, 0);

	*rule = (struct unwind_rule){ 0 };
	if (is_last_byte && takes_byte_before(unwinder, find_span(unwinder, elf_addr + 1), &reader)) {
		rule->kind = UNWIND_FIBER_EXIT;
	} else if (span && span->source == SPAN_CODE) {
		const struct code_rules *rules = code_rules_at(unwinder, span, elf_addr);

		if (rules)
			*rule = *table_find(&rules->table, elf_addr);
	} else if (span) {
		*rule = described_rule(unwinder, span, elf_addr, &reader);
	}
	return rule->kind != UNWIND_NONE;
}

bool unwinder_function_start(struct unwinder *unwinder, uint64_t elf_addr, uint64_t *start)
{
	const struct span *span = find_span(unwinder, elf_addr);

	if (!span)
		return false;
	if (span->source != SPAN_CODE) {
		*start = span_range(&unwinder->spans, span).start;
		return true;
	}
	const struct code_rules *rules = code_rules_at(unwinder, span, elf_addr);
	bool is_found = false;

	if (!rules || table_find(&rules->table, elf_addr)->kind == UNWIND_NONE ||
	    table_find(&rules->table, elf_addr)->kind == UNWIND_FRAME_POINTER)
		return false;
	VEC_EACH(candidate, &rules->function_starts) {
		if (*candidate > elf_addr)
			break;
		*start = *candidate;
		is_found = true;
	}
	return is_found;
}

uint64_t unwinder_function_size(struct unwinder *unwinder, uint64_t start)
{
	uint64_t last = 0;
	uint64_t found;

	for (uint64_t step = 1U << 19; step; step /= 2)
		if (unwinder_function_start(unwinder, start + last + step, &found) && found == start)
			last += step;
	return last + 1;
}

/* Writes no row after `end`. */
static bool write_code_span(struct unwinder *unwinder, struct address_range range, uint64_t end,
			    uint64_t *code_left, struct table_writer *writer)
{
	bool is_whole = true;

	if (range.end - range.start > *code_left) {
		table_writer_add(writer, range.start, &(struct unwind_rule){ .kind = UNWIND_DEFERRED });
		table_writer_add(writer, end, &(struct unwind_rule){ 0 });
		return true;
	}
	*code_left -= range.end - range.start;

	for (uint64_t at = range.start; at < range.end; at = code_cache_piece(range, at).end) {
		const struct code_rules *rules = code_cache_get(unwinder->code, range, at);

		if (rules)
			table_writer_add_table(writer, &rules->table, end);
		is_whole &= rules != NULL;
	}
	return is_whole;
}

static void write_rows(const struct unwind_rows *rows, uint64_t end, struct table_writer *writer)
{
	VEC_EACH(row, rows)
		if (row->elf_addr < end)
			table_writer_add(writer, row->elf_addr, &row->rule);
	table_writer_add(writer, end, &(struct unwind_rule){ 0 });
}

bool unwinder_build_table(struct unwinder *unwinder, struct buffer *table)
{
	CLEANUP(row_reader_free) struct row_reader reader = new_row_reader(unwinder, TABLE_READ_AHEAD);
	struct table_writer writer = { 0 };
	uint64_t code_left = MAX_CODE_IN_TABLE;
	bool is_loaded = load(unwinder);
	bool is_whole = is_loaded && eh_frame_hold_all(&unwinder->eh_frame);

	for (size_t i = 0, count = is_whole ? unwinder->spans.all.len : 0; i < count && !writer.is_full;
	     i++) {
		const struct span *span = &unwinder->spans.all.items[i];
		struct address_range range = span_range(&unwinder->spans, span);
		bool precedes_fiber_exit = takes_byte_before(unwinder, span + 1, &reader);
		uint64_t exit_addr =
			precedes_fiber_exit ? span_range(&unwinder->spans, span + 1).start - 1 : UINT64_MAX;

		if (span->source == SPAN_CODE) {
			is_whole &= write_code_span(unwinder, range, MIN(range.end, exit_addr), &code_left,
						    &writer);
		} else {
			is_whole &= read_rows(unwinder, span, &reader);
			write_rows(&reader.rows, MIN(range.end, exit_addr), &writer);
		}
		if (precedes_fiber_exit)
			table_writer_add(&writer, exit_addr,
					 &(struct unwind_rule){ .kind = UNWIND_FIBER_EXIT });
	}
	if (is_loaded)
		eh_frame_let_go(&unwinder->eh_frame);
	table_writer_finish(&writer, table);
	return is_whole;
}

void unwinder_read_ahead(struct unwinder *unwinder)
{
	if (unwinder->is_loaded)
		eh_frame_hold_all(&unwinder->eh_frame);
}
