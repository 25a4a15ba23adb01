/* Writes Firefox JSON: the profile's metadata, and a track for each thread. */
#include "formats/firefox/write.h"

#include "base/clock.h"
#include "base/hashmap.h"
#include "formats/firefox/firefox.h"
#include "profile/measure.h"

#define MAX_VISIBLE_TRACKS 32

/* A thread that has samples. Its entries are a run of `writer.entries`. */
struct track {
	thread_id thread;
	size_t row;
	size_t first;
	size_t count;
	double weight;
};

struct writer {
	const struct profile *profile;
	struct output *out;
	VEC(struct track) tracks;
	uint32_t *entries;
	int32_t *stack_rows;
	struct firefox_track current;
	bool has_many_hosts;

	/*
	 * The viewer merges processes or threads with equal ids, so repeated ids are numbered: "42", "42.1".
	 */
	uint32_t *pid_repeat; /* by process: one more than its number, or 0 */
	bool *has_main_thread;
	struct hashmap pid_uses;
	struct hashmap tid_uses;
};

static void gather_tracks(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	AUTO_FREE struct track *all = xcalloc(profile->threads.len, sizeof(*all));
	size_t placed = 0;

	for (size_t i = 0; i < profile_entry_count(profile); i++) {
		struct profile_total entry = profile_weight_at(profile, i);

		all[entry.key.thread].count++;
		all[entry.key.thread].weight += entry.key.flags & SAMPLE_NEVER_WOKE ? 0 : entry.weight;
	}
	for (thread_id id = 0; id < profile->threads.len; id++) {
		all[id].thread = id;
		all[id].row = writer->tracks.len;
		all[id].first = placed;
		placed += all[id].count;
		if (all[id].count)
			VEC_PUSH(&writer->tracks, all[id]);
	}
	writer->entries = xcalloc(placed, sizeof(*writer->entries));
	for (size_t i = 0; i < placed; i++)
		writer->entries[all[profile_weight_at(profile, i).key.thread].first++] = i;
}

static void write_saved_field(const struct writer *writer, const struct saved_field *field,
			      const void *record, bool *is_first)
{
	const void *place = (const char *)record + field->offset;
	uint64_t value = field->type == SAVED_U64    ? *(const uint64_t *)place
			 : field->type == SAVED_BOOL ? *(const bool *)place
						     : *(const uint32_t *)place;

	if (!value)
		return;
	output_printf(writer->out, "%s\"%s\":", *is_first ? "" : ",", field->key);
	*is_first = false;
	if (field->type == SAVED_TEXT)
		json_write_string(writer->out, profile_text(writer->profile, value));
	else if (field->type == SAVED_BOOL)
		output_puts(writer->out, "true");
	else
		output_printf(writer->out, "%llu", (unsigned long long)value);
}

static void write_saved(const struct writer *writer, const struct saved_field *fields, const void *record)
{
	bool is_first = true;

	output_putc(writer->out, '{');
	for (const struct saved_field *field = fields; field->key; field++)
		write_saved_field(writer, field, record, &is_first);
	output_putc(writer->out, '}');
}

static void write_saved_facts(const struct writer *writer)
{
	const struct profile *profile = writer->profile;
	struct output *out = writer->out;

	output_printf(out, ",\"ebprof\":{\"version\":%d,\"unit\":\"%s\",\"profile\":", SAVED_VERSION,
		      saved_unit_names[profile->unit]);
	write_saved(writer, saved_profile_fields, profile);
	JSON_WRITE_ARRAY(out, "containers", i, profile->containers.len,
			 write_saved(writer, saved_container_fields, &profile->containers.items[i]));
	JSON_WRITE_ARRAY(out, "processes", i, profile->processes.len,
			 write_saved(writer, saved_process_fields, &profile->processes.items[i]));
	if (profile->spells.len)
		JSON_WRITE_ARRAY(out, "queued", i, profile->spells.len,
				 write_saved(writer, saved_spell_fields, &profile->spells.items[i]));
	if (profile->recorded.len)
		JSON_WRITE_ARRAY(out, "recorded", i, profile->recorded.len,
				 write_saved(writer, saved_range_fields, &profile->recorded.items[i]));
	if (profile->mappings.len > 1)
		JSON_WRITE_ARRAY(out, "mappings", i, profile->mappings.len,
				 write_saved(writer, saved_mapping_fields, &profile->mappings.items[i]));
	if (profile->labels.len > 1)
		JSON_WRITE_ARRAY(out, "labels", i, profile->labels.len,
				 write_saved(writer, saved_label_fields, &profile->labels.items[i]));
	if (profile->extra_values.len)
		JSON_WRITE_ARRAY(out, "values", i, profile->extra_values.len,
				 write_saved(writer, saved_value_fields, &profile->extra_values.items[i]));
	output_putc(out, '}');
}

static int compare_weights(const void *left, const void *right)
{
	const struct track *a = left, *b = right;

	return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->row, b->row);
}

/* By default the viewer hides threads that used little CPU. In a profile of waits, those matter most. */
static void write_visible_tracks(const struct writer *writer)
{
	size_t count = writer->tracks.len;

	if (!count)
		return;

	AUTO_FREE struct track *ranked = xmemdup(writer->tracks.items, count * sizeof(*ranked));

	qsort(ranked, count, sizeof(*ranked), compare_weights);
	JSON_WRITE_ARRAY(writer->out, "initialVisibleThreads", i, MIN(count, MAX_VISIBLE_TRACKS),
			 output_integer(writer->out, (int64_t)ranked[i].row));
	output_printf(writer->out, ",\"initialSelectedThreads\":[%zu]", ranked[0].row);
}

static void write_time_member(struct output *out, const char *key, uint64_t ns)
{
	output_printf(out, ",\"%s\":", key);
	output_decimal(out, (int64_t)(ns / NS_PER_US), 3);
}

static bool has_scripts(const struct profile *profile)
{
	VEC_EACH(function, &profile->functions)
		if (function->kind == KIND_JIT || function->kind == KIND_INTERPRETED)
			return true;
	return false;
}

static void write_meta(const struct writer *writer)
{
	const struct profile *profile = writer->profile;
	AUTO_FREE char *title =
		text_clean(profile->target ? profile_text(profile, profile->target) : "ebprof");
	struct output *out = writer->out;
	uint64_t end_ns = profile->duration_ns;

	VEC_EACH(sample, &profile->samples)
		end_ns = MAX(end_ns, sample->time_ns);
	output_printf(out, "{\"meta\":{\"preprocessedProfileVersion\":%d,\"version\":24", FIREFOX_VERSION);
	write_time_member(out, "interval", MAX(firefox_interval_ns(profile), NS_PER_US));
	write_time_member(out, "startTime", profile->start_unix_ns);
	write_time_member(out, "profilingStartTime", 0);
	write_time_member(out, "profilingEndTime", end_ns + MAX(firefox_interval_ns(profile), NS_PER_MS));
	json_write_text_member(out, "product", title);
	json_write_text_member(out, "oscpu", profile_text(profile, profile->system));
	output_printf(
		out,
		",\"processType\":0,\"stackwalk\":1,\"symbolicated\":true,\"symbolicationNotSupported\":true"
		",\"sourceCodeIsNotOnSearchfox\":true,\"usesOnlyOneStackType\":%s,\"markerSchema\":[]",
		has_scripts(profile) ? "false" : "true");
	if (profile_measures_cpu(profile) && profile->samples.len)
		output_puts(
			out,
			",\"sampleUnits\":{\"time\":\"ms\",\"eventDelay\":\"ms\",\"threadCPUDelta\":\"µs\"}");
	JSON_WRITE_ARRAY(out, "categories", kind, KIND_COUNT,
			 output_printf(out,
				       "{\"name\":\"%s\",\"color\":\"%s\",\"subcategories\":[\"Other\"]}",
				       firefox_categories[kind].name, firefox_categories[kind].colour));
	output_puts(
		out,
		",\"extra\":[{\"label\":\"ebprof\",\"entries\":[{\"label\":\"Weights\",\"format\":\"string\"");
	json_write_text_member(out, "value",
			       profile->unit == UNIT_MICROSECONDS ? "time" : profile_unit_name(profile));
	output_puts(out, "},{\"label\":\"Lost samples\",\"format\":\"integer\"");
	json_write_number_member(out, "value", profile->stats.lost);
	output_puts(out, "}]}]");
	write_visible_tracks(writer);
	write_saved_facts(writer);
	output_putc(out, '}');
}

/* "redis-server (cache)", and with several hosts "redis-server (cache) on db1". */
static void write_track_name(const struct writer *writer, const char *key, string_id name,
			     const struct profile_process *process)
{
	const struct profile *profile = writer->profile;
	CLEANUP(buffer_free) struct buffer text = { 0 };

	buffer_puts(&text, name ? profile_text(profile, name) : "[unknown]");
	if (process && process->container) {
		buffer_puts(&text, " (");
		view_append_container_name(&text, profile, process->container);
		buffer_putc(&text, ')');
	}
	if (process && process->host && writer->has_many_hosts)
		buffer_printf(&text, " on %s", profile_text(profile, process->host));

	AUTO_FREE char *clean = text_clean(text.data);

	json_write_text_member(writer->out, key, clean);
}

static uint32_t count_use(struct hashmap *uses, uint32_t id)
{
	uint32_t earlier = hashmap_get(uses, id);

	hashmap_put(uses, id, earlier + 1);
	return earlier;
}

static void write_identity(struct writer *writer, const struct profile_thread *thread)
{
	const struct profile_process *process = &writer->profile->processes.items[thread->process];
	bool is_main = thread->tid == process->pid && !writer->has_main_thread[thread->process];
	uint32_t *pid_repeat = &writer->pid_repeat[thread->process];
	uint32_t tid_repeat = count_use(&writer->tid_uses, thread->tid);
	struct output *out = writer->out;

	writer->has_main_thread[thread->process] |= is_main;
	if (!*pid_repeat)
		*pid_repeat = count_use(&writer->pid_uses, process->pid) + 1;
	output_printf(out, ",\"isMainThread\":%s,\"pid\":\"%u", is_main ? "true" : "false", process->pid);
	if (*pid_repeat > 1)
		output_printf(out, ".%u", *pid_repeat - 1);
	if (tid_repeat)
		output_printf(out, "\",\"tid\":\"%u.%u\"", thread->tid, tid_repeat);
	else
		output_printf(out, "\",\"tid\":%u", thread->tid);
	/* A process's track is titled by its main thread. */
	write_track_name(writer, "name", thread->name, is_main ? process : NULL);
	write_track_name(writer, "processName", process->name, process);
	output_puts(out, ",\"ebprof\":");
	write_saved(writer, saved_thread_fields, thread);
}

/* NULL gives an empty track: the viewer needs at least one. */
static void write_track(struct writer *writer, const struct track *track)
{
	output_puts(
		writer->out,
		"{\"processType\":\"default\",\"processStartupTime\":0,\"processShutdownTime\":null,"
		"\"registerTime\":0,\"unregisterTime\":null,\"pausedRanges\":[],\"markers\":{\"length\":0,"
		"\"name\":[],\"startTime\":[],\"endTime\":[],\"phase\":[],\"category\":[],\"data\":[]}");
	if (track) {
		write_identity(writer, &writer->profile->threads.items[track->thread]);
		firefox_make_rows(writer->profile, writer->entries + track->first, track->count,
				  &writer->current);
	} else {
		output_puts(writer->out,
			    ",\"isMainThread\":true,\"pid\":\"0\",\"tid\":0,\"name\":\"no samples\"");
	}
	firefox_write_samples(writer->profile, &writer->current, writer->stack_rows, writer->out);
	output_putc(writer->out, '}');
}

struct error *firefox_write(const struct profile *profile, const struct write_options *options,
			    struct output *out)
{
	AUTO_FREE uint32_t *pid_repeat = xcalloc(profile->processes.len, sizeof(*pid_repeat));
	AUTO_FREE bool *has_main_thread = xcalloc(profile->processes.len, sizeof(*has_main_thread));
	struct writer writer = {
		.profile = profile, .out = out, .pid_repeat = pid_repeat, .has_main_thread = has_main_thread
	};

	(void)options;
	VEC_EACH(process, &profile->processes)
		writer.has_many_hosts |= process->host != profile->processes.items[0].host;
	gather_tracks(&writer);
	write_meta(&writer);
	writer.stack_rows = firefox_write_tables(profile, out);
	JSON_WRITE_ARRAY(out, "threads", i, MAX(writer.tracks.len, 1),
			 write_track(&writer, writer.tracks.len ? &writer.tracks.items[i] : NULL));
	output_puts(out, "}\n");

	VEC_FREE(&writer.tracks);
	VEC_FREE(&writer.current.rows);
	VEC_FREE(&writer.current.entries);
	free(writer.entries);
	free(writer.stack_rows);
	hashmap_free(&writer.pid_uses);
	hashmap_free(&writer.tid_uses);
	return NULL;
}
