/*
 * replay CPUS HZ SECONDS PID...: saves the ring records of a real recording of these processes, then plays
 * them to the same recorder as that many CPUs would send them. Prints the samples saved, played and lost, and
 * the CPU seconds of all threads from the first played to the named profile.
 *
 * It replaces the BPF backend's drain operation. The played records go through the batcher, as those of a
 * ring do, so everything after libbpf's callback is real.
 */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "base/clock.h"
#include "capture/batcher.h"
#include "capture/bpf/backend.h"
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

/* The backend's state is private, so the replaced operation cannot carry this. */
static struct {
	_Atomic enum phase phase;
	struct batch *(*drain_live)(struct capture *capture, uint64_t horizon_ns,
				    enum backpressure backpressure);
	struct batcher batcher;
	struct buffer tape; /* each record after its size */
	size_t position;
	uint64_t taped, played;
	uint64_t cpus, period_ns, start_ns;
} deck;

static void tape_record(const void *record, uint64_t size)
{
	buffer_append(&deck.tape, &size, sizeof(size));
	buffer_append(&deck.tape, record, size);
}

static void tape_batch(const struct batch *batch)
{
	struct cursor records = cursor_over(batch->records.data, batch->records.len);

	for (struct sample sample; batch_next(&records, &sample); deck.taped++) {
		while (cursor_left(&sample.attachments)) {
			const struct attachment_record *attachment = (const void *)sample.attachments.at;
			size_t size = sizeof(*attachment) + attachment->size;

			tape_record(cursor_take(&sample.attachments, size), size);
		}
		tape_record(sample.record, sample_size(&sample));
	}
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
		batcher_add(&deck.batcher, attachment, size);
	}

	struct sample_record *sample = record;

	sample->time_ns = time_ns;
	sample->cpu = deck.played++ % deck.cpus;
	sample->tid = FIRST_TID + sample->cpu;
	batcher_add(&deck.batcher, sample, size);
}

static struct batch *play(uint64_t horizon_ns, enum backpressure backpressure)
{
	batcher_begin(&deck.batcher, horizon_ns, backpressure);
	while (deck.taped) {
		uint64_t due_ns = deck.start_ns + deck.played * deck.period_ns / deck.cpus;

		if (due_ns > horizon_ns)
			break;
		play_sample(due_ns);
	}
	return batcher_finish(&deck.batcher);
}

static struct batch *drain(struct capture *capture, uint64_t horizon_ns, enum backpressure backpressure)
{
	struct batch *live = deck.drain_live(capture, horizon_ns, backpressure);
	enum phase phase = deck.phase;

	if (phase == TAPING)
		tape_batch(live);
	if (phase != PLAYING)
		return live;
	batch_free(live);
	return play(horizon_ns, backpressure);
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
	settings.capture = capture_bpf_new();
	deck.drain_live = settings.capture->drain;
	settings.capture->drain = drain;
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
