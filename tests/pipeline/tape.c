#include "tape.h"

#define UNUSED __attribute__((unused))

static struct tape *lock(struct capture *capture)
{
	struct tape *tape = (struct tape *)capture;

	pthread_mutex_lock(&tape->lock);
	return tape;
}

static void unlock(struct tape **tape)
{
	pthread_mutex_unlock(&(*tape)->lock);
}

/* Declares `name` as the tape, and holds its lock to the end of the scope. */
#define LOCKED(name, capture) CLEANUP(unlock) struct tape *name = lock(capture)

static struct error *tape_open(struct capture *capture, const struct capture_settings *settings)
{
	((struct tape *)capture)->settings = *settings;
	return NULL;
}

static bool add_target(struct capture *capture, uint32_t id)
{
	LOCKED(tape, capture);

	VEC_EACH(target, &tape->targets)
		if (*target == id)
			return false;
	VEC_PUSH(&tape->targets, id);
	return true;
}

static struct error *start(struct capture *capture UNUSED)
{
	return NULL;
}

static void do_nothing(struct capture *capture UNUSED)
{
}

static void wait_for_test(struct capture *capture, uint64_t until_ns, bool wakes_on_copy UNUSED)
{
	LOCKED(tape, capture);

	while (!tape->is_woken) {
		tape->waits_until_ns = until_ns;
		pthread_cond_broadcast(&tape->changed);
		pthread_cond_wait(&tape->changed, &tape->lock);
	}
	tape->is_woken = false;
}

static void wake(struct capture *capture)
{
	LOCKED(tape, capture);

	tape->is_woken = true;
	tape->waits_until_ns = 0;
	pthread_cond_broadcast(&tape->changed);
}

static void drain_ring(struct tape *tape)
{
	struct cursor unread = cursor_over(tape->ring.data, tape->ring.len);

	for (bool wants_more = true; wants_more && cursor_left(&unread);) {
		uint64_t size = cursor_u64(&unread);

		wants_more = batcher_add(&tape->batcher, cursor_take(&unread, size), size);
	}
	if (cursor_left(&unread))
		memmove(tape->ring.data, unread.at, cursor_left(&unread));
	buffer_truncate(&tape->ring, cursor_left(&unread));
}

static void take_events(struct tape *tape, struct batch *batch)
{
	size_t kept = 0;

	VEC_EACH(event, &tape->events) {
		if (event->time_ns <= batch->horizon_ns)
			VEC_PUSH(&batch->events, *event);
		else
			tape->events.items[kept++] = *event;
	}
	tape->events.len = kept;
}

static void drain_events(struct capture *capture, struct batch *batch)
{
	LOCKED(tape, capture);

	take_events(tape, batch);
}

static struct batch *drain(struct capture *capture, uint64_t horizon_ns, enum backpressure backpressure)
{
	LOCKED(tape, capture);

	batcher_begin(&tape->batcher, horizon_ns, backpressure);
	drain_ring(tape);

	struct batch *batch = batcher_finish(&tape->batcher);

	take_events(tape, batch);
	batch->lost_to_full_ring = tape->losses.full_ring;
	batch->lost_to_full_thread_table = tape->losses.full_thread_table;
	batch->runtimes_refused = tape->losses.runtimes_refused;
	batch->lost_waits = tape->losses.waits;
	batch->lost_wait_ends = tape->losses.wait_ends;
	batch->throttles = tape->losses.throttles;
	tape->losses = (struct tape_losses){ 0 };
	return batch;
}

static void stop_samples(struct capture *capture)
{
	LOCKED(tape, capture);

	tape->has_stopped = true;
	pthread_cond_broadcast(&tape->changed);
}

static struct process_binding *binding_of(const struct tape *tape, uint32_t pid)
{
	VEC_EACH(bound, &tape->bindings)
		if (bound->pid == pid)
			return &bound->binding;
	return NULL;
}

static void bind_list(struct capture *capture, uint32_t pid, const struct process_binding *binding)
{
	LOCKED(tape, capture);
	struct process_binding *earlier = binding_of(tape, pid);

	if (earlier)
		*earlier = *binding;
	else
		VEC_PUSH(&tape->bindings, (struct tape_binding){ pid, *binding });
}

static void load_runtime(struct capture *capture, unsigned int kind)
{
	LOCKED(tape, capture);

	tape->settings.runtimes |= 1U << kind;
}

static bool wants_scan(struct capture *capture)
{
	LOCKED(tape, capture);

	return tape->sleepers.len;
}

static void scan_sleepers(struct capture *capture, struct buffer *found)
{
	LOCKED(tape, capture);

	buffer_append(found, buffer_text(&tape->sleepers), tape->sleepers.len);
	buffer_free(&tape->sleepers);
}

static bool is_waiting(struct capture *capture, struct wait_facts *wait)
{
	LOCKED(tape, capture);
	bool goes_on = hashmap_get(&tape->waiting, wait->kernel_tid) == wait->begin_ns;

	if (tape->checks_until_wake && !--tape->checks_until_wake)
		hashmap_remove(&tape->waiting, wait->kernel_tid);
	return goes_on;
}

static void follow_wait(struct tape *tape, const struct sample_record *record)
{
	if (record->type == RECORD_WAIT_BEGIN)
		hashmap_put(&tape->waiting, record->wait.kernel_tid, record->wait.begin_ns);
	else if (record->type == RECORD_WAIT_END)
		hashmap_remove(&tape->waiting, record->wait.kernel_tid);
}

/* The fake host's kallsyms names them. */
static const char *describe_kernel_address(struct capture *capture UNUSED, uint64_t runtime_addr UNUSED)
{
	return NULL;
}

static uint8_t *add_chunk(struct capture *capture, uint32_t index)
{
	LOCKED(tape, capture);

	if (tape->chunk_count == tape->max_chunks)
		return NULL;
	tape->chunk_count++;
	return tape->chunks[index] = xcalloc(1, CHUNK_SIZE);
}

static uint64_t memory_bytes(struct capture *capture)
{
	LOCKED(tape, capture);

	return (uint64_t)tape->chunk_count * CHUNK_SIZE;
}

struct tape *tape_new(void)
{
	struct tape *tape = NEW(struct tape);

	tape->capture = (struct capture){
		.open = tape_open,
		.add_target = add_target,
		.start = start,
		.close = do_nothing,
		.wait = wait_for_test,
		.drain = drain,
		.drain_events = drain_events,
		.stop_samples = stop_samples,
		.bind = bind_list,
		.load_runtime = load_runtime,
		.wants_scan = wants_scan,
		.scan_sleepers = scan_sleepers,
		.is_waiting = is_waiting,
		.stop_waits = do_nothing,
		.describe_kernel_address = describe_kernel_address,
		.wake = wake,
		.add_chunk = add_chunk,
		.memory_bytes = memory_bytes,
	};
	tape->max_chunks = MAX_CHUNKS;
	pthread_mutex_init(&tape->lock, NULL);
	pthread_cond_init(&tape->changed, NULL);
	return tape;
}

void tape_free(struct tape *tape)
{
	buffer_free(&tape->ring);
	VEC_FREE(&tape->events);
	buffer_free(&tape->sleepers);
	hashmap_free(&tape->waiting);
	batcher_free(&tape->batcher);
	VEC_FREE(&tape->targets);
	VEC_FREE(&tape->bindings);
	for (size_t i = 0; i < MAX_CHUNKS; i++)
		free(tape->chunks[i]);
	free(tape);
}

void tape_write(struct tape *tape, const void *header, size_t header_size, const void *body, size_t body_size)
{
	LOCKED(locked, &tape->capture);
	uint64_t size = header_size + body_size;

	if (header_size >= sizeof(struct sample_record))
		follow_wait(locked, header);
	buffer_append(&locked->ring, &size, sizeof(size));
	buffer_append(&locked->ring, header, header_size);
	if (body_size)
		buffer_append(&locked->ring, body, body_size);
}

void tape_add_event(struct tape *tape, struct task_event event)
{
	LOCKED(locked, &tape->capture);

	if (event.type == EVENT_EXIT)
		hashmap_remove(&locked->waiting, event.pid);
	VEC_PUSH(&locked->events, event);
}

void tape_add_losses(struct tape *tape, struct tape_losses losses)
{
	LOCKED(locked, &tape->capture);

	locked->losses.full_ring += losses.full_ring;
	locked->losses.full_thread_table += losses.full_thread_table;
	locked->losses.runtimes_refused += losses.runtimes_refused;
	locked->losses.waits += losses.waits;
	locked->losses.wait_ends += losses.wait_ends;
	locked->losses.throttles += losses.throttles;
}

void tape_add_sleeper(struct tape *tape, const struct buffer *found)
{
	LOCKED(locked, &tape->capture);

	follow_wait(locked, (const void *)found->data);
	buffer_append(&locked->sleepers, found->data, found->len);
}

void tape_forget_wait(struct tape *tape, uint32_t tid)
{
	LOCKED(locked, &tape->capture);

	hashmap_remove(&locked->waiting, tid);
}

uint64_t tape_await_rest(struct tape *tape)
{
	LOCKED(locked, &tape->capture);

	while (!locked->waits_until_ns && !locked->has_stopped)
		pthread_cond_wait(&locked->changed, &locked->lock);
	return locked->waits_until_ns;
}

static const void *table_space(const struct tape *tape, uint32_t offset)
{
	return tape->chunks[offset / CHUNK_SIZE] + offset % CHUNK_SIZE;
}

static bool is_listed(const struct tape *tape, uint32_t list, uint64_t runtime_addr)
{
	const struct mapping_list_header *header = table_space(tape, list);

	for (uint32_t i = 1; i <= header->count; i++) {
		const struct mapping_list_entry *entry = table_space(tape, list + i * TABLE_UNIT);

		if (entry->start <= runtime_addr && runtime_addr < entry->end)
			return entry->code == LISTED_TABLE;
	}
	return false;
}

bool tape_find_list(struct tape *tape, struct sample_record *record, const uint64_t *addrs, size_t count)
{
	LOCKED(locked, &tape->capture);
	const struct process_binding *binding = binding_of(locked, record->pid);

	if (!binding || binding->start_ns != record->start_ns || binding->exec_id != record->exec_id)
		return false;

	const struct mapping_list_header *header = table_space(locked, binding->list);

	record->list_time_ns = binding->list_time_ns;
	if (header->version != binding->list_version)
		return false;
	record->list_version = binding->list_version;
	for (size_t i = 0; i < count; i++)
		if (!is_listed(locked, binding->list, addrs[i]))
			return false;
	return true;
}
