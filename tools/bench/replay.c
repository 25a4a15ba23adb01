/*
 * replay CPUS HZ SECONDS PID...: tapes the ring records of a real recording of these processes, then plays
 * them to the same recorder as that many CPUs would send them. Prints the samples taped, played and lost, and
 * the CPU seconds of all threads from the first played to the named profile.
 *
 * The linker's --wrap puts it between user/capture and libbpf, so everything from the ring's callback on is
 * real.
 */
#include <bpf/libbpf.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "base/clock.h"
#include "capture/batch.h"
#include "record/recorder.h"

enum {
	TAPE_HZ = 4999,
	SETTLE_SECONDS = 1,
	TAPE_SECONDS = 2,
	TIMELINE_SAMPLES = 1000000, /* the default of --max-samples */
	FIRST_TID = 4000000,
};

enum phase {
	SETTLING,
	TAPING,
	PLAYING
};

/* A wrapped function has no argument to carry this in. */
static struct {
	_Atomic enum phase phase;
	ring_buffer_sample_fn take;
	void *context;
	VEC(struct buffer) attachments; /* by slot, until their sample follows */
	struct buffer tape;             /* each record after its size */
	size_t position;
	uint64_t taped, played;
	uint64_t cpus, period_ns, start_ns;
} deck;

struct ring_buffer *real_new(int fd, ring_buffer_sample_fn take, void *context,
			     const struct ring_buffer_opts *options) __asm__("__real_ring_buffer__new");
struct ring_buffer *wrapped_new(int fd, ring_buffer_sample_fn take, void *context,
				const struct ring_buffer_opts *options) __asm__("__wrap_ring_buffer__new");
int real_consume(struct ring_buffer *reader) __asm__("__real_ring_buffer__consume");
int wrapped_consume(struct ring_buffer *reader) __asm__("__wrap_ring_buffer__consume");

static void tape_record(const struct sample_record *record, uint64_t size)
{
	if (record->slot >= deck.attachments.len)
		VEC_RESIZE(&deck.attachments, record->slot + 1);

	struct buffer *pending = &deck.attachments.items[record->slot];

	buffer_append(pending, &size, sizeof(size));
	buffer_append(pending, record, size);
	if (record->type == RECORD_ATTACHMENT)
		return;
	buffer_append(&deck.tape, pending->data, pending->len);
	buffer_truncate(pending, 0);
	deck.taped++;
}

static int take_live(void *context, void *record, size_t size)
{
	enum phase phase = deck.phase;

	if (phase == TAPING)
		tape_record(record, size);
	return phase == PLAYING ? 0 : deck.take(context, record, size);
}

struct ring_buffer *wrapped_new(int fd, ring_buffer_sample_fn take, void *context,
				const struct ring_buffer_opts *options)
{
	deck.take = take;
	deck.context = context;
	return real_new(fd, take_live, context, options);
}

static void *next_record(uint64_t *size)
{
	char *entry = deck.tape.data + deck.position;

	memcpy(size, entry, sizeof(*size));
	deck.position = (deck.position + sizeof(*size) + *size) % deck.tape.len;
	return entry + sizeof(*size);
}

/* Each CPU runs threads of its own. */
static void play_sample(uint64_t time_ns)
{
	uint64_t size;
	void *record = next_record(&size);

	for (struct attachment_record *attachment; (attachment = record)->type == RECORD_ATTACHMENT;
	     record = next_record(&size)) {
		attachment->time_ns = time_ns;
		deck.take(deck.context, attachment, size);
	}

	struct sample_record *sample = record;

	sample->time_ns = time_ns;
	sample->cpu = deck.played++ % deck.cpus;
	sample->tid = FIRST_TID + sample->cpu;
	deck.take(deck.context, sample, size);
}

int wrapped_consume(struct ring_buffer *reader)
{
	uint64_t now_ns = monotonic_ns();

	while (deck.phase == PLAYING && deck.taped) {
		uint64_t due_ns = deck.start_ns + deck.played * deck.period_ns / deck.cpus;

		if (due_ns > now_ns)
			break;
		play_sample(due_ns);
	}
	return real_consume(reader);
}

static void exit_on(const struct error *error)
{
	if (error) {
		fprintf(stderr, "replay: %s\n", error->message);
		exit(1);
	}
}

static void hold(enum phase phase, uint64_t seconds)
{
	struct timespec length = { .tv_sec = (time_t)seconds };

	deck.phase = phase;
	nanosleep(&length, NULL);
}

static void signal_all(const number_list *pids, int signal)
{
	VEC_EACH(pid, pids)
		kill((pid_t)*pid, signal);
}

int main(int argc, char **argv)
{
	struct record_settings settings = { .frequency = TAPE_HZ, .max_samples = TIMELINE_SAMPLES };
	struct recorded_window window;
	struct recorder *recorder;

	if (argc < 5) {
		fputs("usage: replay CPUS HZ SECONDS PID...\n", stderr);
		return 2;
	}
	deck.cpus = MAX(strtoull(argv[1], NULL, 10), 1);
	deck.period_ns = NS_PER_SECOND / MAX(strtoull(argv[2], NULL, 10), 1);
	for (int i = 4; i < argc; i++)
		VEC_PUSH(&settings.target.pids, strtoull(argv[i], NULL, 10));
	exit_on(recorder_open(&settings, &recorder));
	exit_on(recorder_start(recorder));
	hold(SETTLING, SETTLE_SECONDS);
	hold(TAPING, TAPE_SECONDS);
	/* They must live on, and leave the CPUs to the recorder. */
	signal_all(&settings.target.pids, SIGSTOP);

	uint64_t start_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);

	deck.start_ns = monotonic_ns();
	hold(PLAYING, strtoull(argv[3], NULL, 10));
	recorder_stop(recorder);
	signal_all(&settings.target.pids, SIGCONT);
	if (!recorder_take(recorder, true, &window))
		return 1;
	printf("%" PRIu64 " %" PRIu64 " %" PRIu64 " %f\n", deck.taped, deck.played, stats_lost(&window.stats),
	       (double)(clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start_cpu_ns) / NS_PER_SECOND);
	profile_free(window.profile);
	recorder_close(recorder);
	return 0;
}
