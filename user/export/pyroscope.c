/*
 * Pyroscope makes a series for each combination of labels, including those of samples, and refuses a whole
 * request if one profile exceeds its limits. So pids, threads and sample labels are left out, and a large
 * series is split into several profiles.
 */
#include "export/pyroscope.h"

#include <ctype.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/hash.h"
#include "formats/pprof/pprof.h"
#include "io/json_write.h"
#include "profile/copier.h"
#include "profile/merge.h"

/* Pyroscope's default limits. */
#define MAX_STACKS 16000
#define MAX_PROFILE_BYTES (4 << 20) /* before gzip */
#define MAX_NAME_BYTES 1024
#define MAX_VALUE_BYTES 2048
#define MAX_USER_LABELS 20 /* of its 30 for a series */

#define LABEL_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"

struct error *push_labels_add(push_labels *labels, const char *text)
{
	size_t len = strspn(text, LABEL_CHARACTERS);

	if (!len || len > MAX_NAME_BYTES || text[len] != '=' || !text[len + 1] ||
	    isdigit((unsigned char)*text) || text_starts_with(text, "__"))
		return error_hint(error_usage("'%s' is not NAME=VALUE", text),
				  "a name is letters, digits and _, and starts with neither a digit nor __");
	if (strlen(text + len + 1) > MAX_VALUE_BYTES || labels->len == MAX_USER_LABELS)
		return error_usage("at most %d labels are allowed, with values of at most %d bytes",
				   MAX_USER_LABELS, MAX_VALUE_BYTES);
	VEC_EACH(label, labels)
		if (strlen(label->name) == len && text_starts_with(text, label->name))
			return error_usage("the label %s is given twice", label->name);
	VEC_PUSH(labels, (struct push_label){ xstrndup(text, len), xstrdup(text + len + 1) });
	return NULL;
}

void push_labels_free(push_labels *labels)
{
	VEC_EACH(label, labels) {
		free(label->name);
		free(label->value);
	}
	VEC_FREE(labels);
}

/* The texts are those of `request.sums`. */
struct series {
	string_id service;
	string_id host;
	container_id container;
};

struct request {
	const struct profile *profile;
	const push_labels *labels;
	struct output *out;
	char *type; /* of the samples, without the "-" that Pyroscope refuses */
	INTERNED(struct series) series;

	/* Its totals have the stacks of `profile`. Each thread stands for a program; its tid is its series.
	 */
	struct profile *sums;
	unsigned int parts; /* of the series at hand */
};

static const char *user_label(const struct request *request, const char *name)
{
	VEC_EACH(label, request->labels)
		if (!strcmp(label->name, name))
			return label->value;
	return NULL;
}

/*
 * A service is a container (all its replicas together) or a program. Kernel threads are named without their
 * numbers.
 */
static string_id name_service(struct request *request, const struct profile_process *process)
{
	const struct profile *profile = request->profile;
	const struct profile_container *container = &profile->containers.items[process->container];
	const char *chosen = user_label(request, "service_name"),
		   *name = profile_text(profile, process->name);
	CLEANUP(buffer_free) struct buffer service = { 0 };

	if (chosen)
		buffer_puts(&service, chosen);
	else if (container->pod_namespace && container->name)
		buffer_printf(&service, "%s/%s", profile_text(profile, container->pod_namespace),
			      basename(profile_text(profile, container->name)));
	else if (process->container)
		view_append_container_name(&service, profile, process->container);
	else
		buffer_append(&service, name, process->cmdline ? strlen(name) : strcspn(name, "/"));
	return profile_string(request->sums, service.len ? service.data : "unknown");
}

static thread_id add_program(struct request *request, const struct profile_process *process)
{
	struct profile *sums = request->sums;
	struct series series = { name_service(request, process),
				 profile_string(sums, profile_text(request->profile, process->host)),
				 process->container };
	struct profile_thread program = { .tid = INTERN(&request->series, &series) };

	if (process->container || user_label(request, "service_name"))
		program.name = profile_string(sums, profile_text(request->profile, process->name));
	return profile_thread(sums, program);
}

static int compare_series(const void *left, const void *right, void *context)
{
	const struct profile_thread *programs = context;
	const struct profile_total *a = left, *b = right;

	return COMPARE(pack_pair(programs[a->key.thread].tid, a->key.stack),
		       pack_pair(programs[b->key.thread].tid, b->key.stack));
}

static void add_up(struct request *request)
{
	const struct profile *profile = request->profile;
	AUTO_FREE thread_id *programs = xcalloc(profile->processes.len, sizeof(*programs));

	for (process_id id = 0; id < profile->processes.len; id++)
		programs[id] = add_program(request, &profile->processes.items[id]);
	for (size_t i = 0; i < profile_weight_count(profile); i++) {
		struct profile_total entry = profile_weight_at(profile, i);

		entry.key = (struct sample_key){ programs[profile->threads.items[entry.key.thread].process],
						 entry.key.stack, NO_CPU, entry.key.state, 0 };
		entry.labels = 0;
		profile_add_total(request->sums, entry);
	}
	if (request->sums->totals.len)
		qsort_r(request->sums->totals.items, request->sums->totals.len, sizeof(struct profile_total),
			compare_series, request->sums->threads.items);
}

static struct error *encode_part(const struct request *request, const struct profile_total *totals,
				 size_t count, struct buffer *bytes)
{
	CLEANUP(profile_free_indirect) struct profile *part = profile_new();
	CLEANUP(copier_free) struct copier copier;
	CLEANUP(output_abandon) struct output out;
	struct view view = { 0 };

	copier_init(&copier, part, request->profile);
	copier_facts(&copier);
	part->event = profile_string(part, request->type);
	/*
	 * Pyroscope drops a profile as a duplicate if another of its series starts in the same millisecond.
	 */
	part->start_unix_ns += request->parts * NS_PER_MS;
	for (size_t i = 0; i < count; i++) {
		struct profile_total total = totals[i];
		const char *name =
			profile_text(request->sums, request->sums->threads.items[total.key.thread].name);
		struct profile_process process = { .name = profile_string(part, name) };

		total.key.thread = profile_thread(
			part, (struct profile_thread){ .process = profile_process(part, process) });
		total.key.stack = copier_stack(&copier, total.key.stack);
		profile_add_total(part, total);
	}
	output_open_memory(&out, bytes, false);
	TRY(pprof_write(part, &(struct write_options){ .view = &view }, &out));
	return output_commit(&out);
}

static void write_base64(struct output *out, const struct buffer *bytes)
{
	static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

	for (size_t at = 0; at < bytes->len; at += 3) {
		size_t len = MIN(bytes->len - at, 3);
		uint32_t bits = 0;
		char group[] = "====";

		for (size_t i = 0; i < len; i++)
			bits |= (uint32_t)(uint8_t)bytes->data[at + i] << (16 - 8 * i);
		for (size_t i = 0; i <= len; i++)
			group[i] = digits[bits >> (18 - 6 * i) & 63];
		output_puts(out, group);
	}
}

static void write_uuid(struct output *out)
{
	uint64_t words[2];

	if (getrandom(words, sizeof(words), GRND_NONBLOCK) != sizeof(words)) {
		words[0] = hash_word(monotonic_ns());
		words[1] = hash_word(clock_ns(CLOCK_REALTIME));
	}
	output_printf(out, "%08x-%04x-4%03x-%04x-%012llx", (uint32_t)(words[0] >> 32),
		      (uint16_t)(words[0] >> 16), (uint32_t)words[0] & 0xfff,
		      0x8000 | (uint32_t)(words[1] >> 50), words[1] & 0xffffffffffffULL);
}

static struct error *write_part(struct request *request, const struct buffer *plain)
{
	CLEANUP(buffer_free) struct buffer packed = { 0 };
	struct output gzip;

	output_open_memory(&gzip, &packed, true);
	output_write(&gzip, plain->data, plain->len);
	TRY(output_commit(&gzip));
	output_printf(request->out, "%s{\"ID\":\"", request->parts++ ? "," : "");
	write_uuid(request->out);
	output_puts(request->out, "\",\"rawProfile\":\"");
	write_base64(request->out, &packed);
	output_puts(request->out, "\"}");
	return NULL;
}

static struct error *write_parts(struct request *request, const struct profile_total *totals, size_t count)
{
	for (size_t max = MAX_STACKS; count;) {
		CLEANUP(buffer_free) struct buffer plain = { 0 };
		size_t taken = MIN(count, max);

		TRY(encode_part(request, totals, taken, &plain));
		if (plain.len > MAX_PROFILE_BYTES && taken > 1) {
			max = taken / 2;
			continue;
		}
		TRY(write_part(request, &plain));
		totals += taken;
		count -= taken;
	}
	return NULL;
}

static void write_label(struct output *out, const char *name, const char *value)
{
	AUTO_FREE char *clean = text_clean(value);
	size_t len = strnlen(clean, MAX_VALUE_BYTES);

	while ((clean[len] & 0xc0) == 0x80)
		len--;
	clean[len] = '\0';
	output_printf(out, ",{\"name\":\"%s\"", name);
	json_write_text_member(out, "value", clean);
	output_putc(out, '}');
}

static void write_labels(const struct request *request, const struct series *series)
{
	const struct profile *profile = request->profile;
	const struct profile_container *container = &profile->containers.items[series->container];
	const char *const own[][2] = {
		{ "service_name", profile_text(request->sums, series->service) },
		{ "host", profile_text(request->sums, series->host) },
		{ "container", profile_text(profile, container->name ? container->name : container->id) },
		{ "pod", profile_text(profile, container->pod) },
		{ "namespace", profile_text(profile, container->pod_namespace) },
	};

	output_printf(request->out, "{\"name\":\"__name__\",\"value\":\"%s\"}",
		      profile->unit == UNIT_SAMPLES ? "process_cpu" : request->type);
	for (size_t i = 0; i < ARRAY_LEN(own); i++)
		if (*own[i][1] && !user_label(request, own[i][0]))
			write_label(request->out, own[i][0], own[i][1]);
	VEC_EACH(label, request->labels)
		write_label(request->out, label->name, label->value);
}

static struct error *write_series(struct request *request)
{
	const struct profile_total *totals = request->sums->totals.items;
	const struct profile_thread *programs = request->sums->threads.items;
	size_t len = request->sums->totals.len;

	output_puts(request->out, "{\"series\":[");
	for (size_t first = 0, end = 0; first < len; first = end) {
		uint32_t series = programs[totals[first].key.thread].tid;

		while (end < len && programs[totals[end].key.thread].tid == series)
			end++;
		output_printf(request->out, "%s{\"labels\":[", first ? "," : "");
		write_labels(request, &request->series.items[series]);
		output_puts(request->out, "],\"samples\":[");
		request->parts = 0;
		TRY(write_parts(request, totals + first, end - first));
		output_puts(request->out, "]}");
	}
	output_puts(request->out, "]}");
	return NULL;
}

struct error *pprof_push_write(const struct profile *profile, const push_labels *labels, struct output *out)
{
	CLEANUP(profile_free_indirect) struct profile *sums = profile_new();
	AUTO_FREE char *type =
		xstrdup(profile->event ? profile_text(profile, profile->event) : profile_unit_name(profile));
	struct request request = {
		.profile = profile, .labels = labels, .out = out, .type = type, .sums = sums
	};

	for (char *at = type; *(at += strspn(at, LABEL_CHARACTERS));)
		*at = '_';
	add_up(&request);

	struct error *error = write_series(&request);

	INTERNED_FREE(&request.series);
	return error;
}
