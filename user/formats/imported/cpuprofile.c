/*
 * Reads V8's .cpuprofile, from `node --cpu-prof`, Deno and Chrome: a call tree, and the node of each sample.
 */
#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/hashmap.h"
#include "base/text.h"
#include "formats/imported/import.h"
#include "formats/imported/imported.h"

#define FILE_SCHEME "file://"

struct node {
	const struct json *json;
	uint32_t parent; /* an index into `nodes`, or 0 */
	uint32_t depth;  /* 0 until `stack` is known */
	stack_id stack;
};

struct cpuprofile_reader {
	struct import import;
	VEC(struct node) nodes; /* the first is no node */
	struct hashmap index_by_id;
	VEC(uint32_t) path;
};

/* The inspector's Profiler.stop wraps the profile, and people save its whole result. */
static const struct json *unwrap(const struct json *root)
{
	return json_member(root, "profile") ?: root;
}

bool cpuprofile_recognise(const struct json *root)
{
	return json_member(json_first_item(json_member(unwrap(root), "nodes")), "callFrame");
}

static struct error *find_node(const struct cpuprofile_reader *reader, struct json_number id, uint32_t *index)
{
	*index = id.is_whole ? hashmap_get(&reader->index_by_id, id.whole) : 0;
	if (!id.is_known)
		return error_new("the id of a node is not a number");
	return *index ? NULL : error_new("there is no node %.15g", id.real);
}

static struct error *list_nodes(struct cpuprofile_reader *reader, const struct json *array)
{
	VEC_PUSH(&reader->nodes, (struct node){ .depth = 1 });
	for (const struct json *item = json_first_item(array); item; item = item->next) {
		struct json_number id = json_number(json_member(item, "id"));

		if (!id.is_whole || hashmap_get(&reader->index_by_id, id.whole))
			return error_new("nodes[%zu] has no id of its own", reader->nodes.len - 1);
		hashmap_put(&reader->index_by_id, id.whole, reader->nodes.len);
		VEC_PUSH(&reader->nodes, (struct node){ .json = item });
	}
	return NULL;
}

/* A node lists its children; in what Chrome takes from a trace, it names its parent. */
static struct error *link_node(struct cpuprofile_reader *reader, uint32_t index)
{
	struct node *node = &reader->nodes.items[index];
	struct json_number parent = json_number(json_member(node->json, "parent"));
	struct cursor children = json_cells(json_member(node->json, "children"));

	if (parent.is_known)
		TRY(find_node(reader, parent, &node->parent));
	while (cursor_left(&children)) {
		uint32_t child;

		TRY(find_node(reader, json_next(&children), &child));
		if (reader->nodes.items[child].parent && reader->nodes.items[child].parent != index)
			return error_new("one of its children has another parent too");
		reader->nodes.items[child].parent = index;
	}
	return NULL;
}

/* Functions get the names that a recording gives them: "handle server.js:6". */
static stack_id add_frame(struct profile *profile, stack_id parent, const struct json *call_frame)
{
	const char *name = json_text(json_member(call_frame, "functionName")) ?: "";
	const char *path = json_text(json_member(call_frame, "url")) ?: "";
	struct json_number line = json_number(json_member(call_frame, "lineNumber"));
	struct profile_function function = { .start_line = line.is_whole ? line.whole + 1 : 0 };
	CLEANUP(buffer_free) struct buffer text = { 0 };

	if (!parent && !strcmp(name, "(root)"))
		return 0;
	if (text_starts_with(path, FILE_SCHEME))
		path += strlen(FILE_SCHEME);
	buffer_puts(&text, *name ? name : "(anonymous)");
	if (*path) {
		buffer_printf(&text, " %s", *path == '/' ? basename(path) : path);
		if (function.start_line)
			buffer_printf(&text, ":%" PRIu32, function.start_line);
		function.kind = KIND_JIT;
		function.file = profile_string(profile, path);
		function.language = profile_string(profile, "javascript");
	}
	function.name = profile_string(profile, text.data);
	return profile_stack(profile, parent,
			     profile_frame(profile, (struct profile_frame){ .address = NO_ADDRESS,
									    .function = profile_function(
										    profile, function) }));
}

static struct error *find_stack(struct cpuprofile_reader *reader, uint32_t index, stack_id *stack)
{
	struct node *nodes = reader->nodes.items;

	for (uint32_t at = index; !nodes[at].depth; at = nodes[at].parent) {
		if (reader->path.len == reader->nodes.len)
			return error_new("its nodes form a cycle");
		VEC_PUSH(&reader->path, at);
	}
	for (; reader->path.len; reader->path.len--) {
		struct node *node = &nodes[VEC_LAST(&reader->path)];

		TRY(input_check_depth(nodes[node->parent].depth));
		node->depth = nodes[node->parent].depth + 1;
		node->stack = add_frame(reader->import.profile, nodes[node->parent].stack,
					json_member(node->json, "callFrame"));
	}
	*stack = nodes[index].stack;
	return NULL;
}

/* Times are in microseconds since the sample before. They may step back a little. */
static struct error *read_samples(struct cpuprofile_reader *reader, const struct json *root,
				  struct import_sample sample)
{
	struct cursor ids = json_cells(json_member(root, "samples")),
		      deltas = json_cells(json_member(root, "timeDeltas"));
	bool has_times = cursor_left(&deltas);
	double time_us = 0;

	for (size_t i = 0; cursor_left(&ids); i++) {
		struct json_number delta = json_next(&deltas);
		uint32_t index;

		time_us += delta.real;
		if (has_times && (!delta.is_known || !(fabs(time_us) < (double)IMPORT_MAX_NS / NS_PER_US)))
			return error_new("timeDeltas[%zu] is not a time", i);
		if (has_times)
			sample.time_ns = llround(MAX(time_us, 0) * NS_PER_US);
		TRY(error_wrap(find_node(reader, json_next(&ids), &index), "samples[%zu]", i));
		TRY(find_stack(reader, index, &sample.key.stack));
		TRY(import_add(&reader->import, sample));
	}
	return NULL;
}

static struct error *read_hit_counts(struct cpuprofile_reader *reader, struct import_sample sample)
{
	for (uint32_t index = 1; index < reader->nodes.len; index++) {
		sample.weight = json_number(json_member(reader->nodes.items[index].json, "hitCount")).real;
		TRY(find_stack(reader, index, &sample.key.stack));
		TRY(import_add(&reader->import, sample));
	}
	return NULL;
}

/* The file does not state its interval. The time before the first sample goes to starting the profiler. */
static uint64_t mean_interval_ns(const struct import *import, const struct json *root)
{
	const struct import_sample *samples = import->samples.items;
	size_t count = import->samples.len;
	double span_ns = NS_PER_US * (json_number(json_member(root, "endTime")).real -
				      json_number(json_member(root, "startTime")).real);
	double intervals = 0;

	if (count > 1 && samples[0].time_ns < samples[count - 1].time_ns)
		return (samples[count - 1].time_ns - samples[0].time_ns) / (count - 1);
	VEC_EACH(sample, &import->samples)
		intervals += sample->weight;
	return intervals >= 1 && span_ns > 0 && span_ns < (double)IMPORT_MAX_NS
		       ? (uint64_t)(span_ns / intervals)
		       : 0;
}

static void cpuprofile_reader_free(struct cpuprofile_reader *reader)
{
	import_free(&reader->import);
	VEC_FREE(&reader->nodes);
	hashmap_free(&reader->index_by_id);
	VEC_FREE(&reader->path);
}

/* V8 samples its thread whether that runs or waits. */
struct error *cpuprofile_read(struct input *in, const struct json *root, struct profile *profile)
{
	CLEANUP(cpuprofile_reader_free)
	struct cpuprofile_reader reader = { .import = { .in = in, .profile = profile } };
	struct import_series wall = { .name = profile_string(profile, "wall"), .lacks_states = true };
	struct import_sample sample = { .key = { .thread = import_thread(&reader.import, 0, 0, 0, 0),
						 .cpu = NO_CPU },
					.series = import_series(&reader.import, wall),
					.time_ns = IMPORT_NO_TIME,
					.weight = 1 };

	root = unwrap(root);
	TRY(list_nodes(&reader, json_member(root, "nodes")));
	for (uint32_t index = 1; index < reader.nodes.len; index++)
		TRY(error_wrap(link_node(&reader, index), "nodes[%" PRIu32 "]", index - 1));
	TRY(json_length(json_member(root, "samples")) ? read_samples(&reader, root, sample)
						      : read_hit_counts(&reader, sample));
	reader.import.series.items[sample.series].period_ns = mean_interval_ns(&reader.import, root);
	import_finish(&reader.import);
	return NULL;
}
