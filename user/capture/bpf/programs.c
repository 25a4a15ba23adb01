#include "capture/bpf/programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/vec.h"
#include "capture/batch.h"
#include "capture/bpf/page_table_layout.h"
#include "capture/bpf/resident.h"
#include "capture/bpf/walkers.h"

enum {
	SHARED_RING_CPU_BITS = 4,
	FEW_CPUS = 4,
	SCRATCH_CPU_STEP = 16,
	MIN_CLAIMED_SLOTS = 3,
	CLAIMED_SLOTS_IN_ALL = 64,
	SHARED_RING_BYTES = 4 << 20,
	OWN_RING_BYTES = 1 << 20,
	PROBE_RING_FACTOR = 4,
	MAX_CPUS_FOR_PROBE_RINGS = 64,
	MAX_LISTED_TARGETS = 32,
	HEAP_THREADS = 8192,
	MIN_RING_BYTES = 512 << 10,
	BOUND_PROCESSES = 8192,
	WAITING_THREADS = 32768,
	HASH_ENTRY_OVERHEAD = 64,
};

struct shared_memory {
	void *bytes;
	size_t size;
};

struct programs {
	struct bpf_object *object;
	const struct program_settings *settings; /* during the load */
	struct walkers walkers;
	unsigned int cpu_limit;
	unsigned int slots_per_cpu;
	unsigned int ring_cpu_bits;
	uint32_t ring_bytes;
	VEC(int) link_fds;
	VEC(struct shared_memory) mapped;
	int types_fd;
	int first_ring_fd;
	int first_chunk_fd;
	int scan_fd;
	int sampler_fd;
	int describer_fd;
	int bindings_fd;
	struct bpf_control *control;
	struct wait_channel wait_channel;
	const volatile struct bpf_counters *counters;
	_Atomic uint64_t *target_bits;
	_Atomic uint64_t bytes;
};

static struct bpf_map *map_named(const struct programs *programs, const char *name)
{
	return bpf_object__find_map_by_name(programs->object, name);
}

static struct bpf_program *program_named(const struct programs *programs, const char *name)
{
	return bpf_object__find_program_by_name(programs->object, name);
}

static int create_chunk(void)
{
	const struct bpf_map_create_opts options = { .sz = sizeof(options), .map_flags = BPF_F_MMAPABLE };

	return bpf_map_create(BPF_MAP_TYPE_ARRAY, "ebprof_chunk", sizeof(uint32_t), CHUNK_VALUE_SIZE, 1,
			      &options);
}

static int create_ring(const struct programs *programs)
{
	return bpf_map_create(BPF_MAP_TYPE_RINGBUF, "ebprof_ring", 0, 0, programs->ring_bytes, NULL);
}

/* The kernel takes the first of each as the model for the rest. */
static struct error *create_inner_maps(struct programs *programs)
{
	programs->first_ring_fd = create_ring(programs);
	if (programs->first_ring_fd < 0)
		return load_refusal(-programs->first_ring_fd, "a BPF ring buffer");
	programs->first_chunk_fd = create_chunk();
	if (programs->first_chunk_fd < 0)
		return load_refusal(-programs->first_chunk_fd, "a BPF array");
	programs->bytes += CHUNK_SIZE;
	bpf_map__set_inner_map_fd(map_named(programs, "rings"), programs->first_ring_fd);
	bpf_map__set_inner_map_fd(map_named(programs, "chunks"), programs->first_chunk_fd);
	return NULL;
}

static void size_map(struct programs *programs, const char *name, size_t entries)
{
	struct bpf_map *map = map_named(programs, name);
	size_t overhead = bpf_map__type(map) == BPF_MAP_TYPE_ARRAY || bpf_map__type(map) == BPF_MAP_TYPE_QUEUE
				  ? 0
				  : HASH_ENTRY_OVERHEAD;

	bpf_map__set_max_entries(map, entries);
	programs->bytes += entries * (bpf_map__value_size(map) + overhead);
}

static void count_map(struct programs *programs, const char *name)
{
	size_map(programs, name, bpf_map__max_entries(map_named(programs, name)));
}

static bool has_helper(enum bpf_func_id helper)
{
	return libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, helper, NULL) == 1;
}

static void choose_rings(struct programs *programs, struct bpf_config *config)
{
	const struct program_settings *settings = programs->settings;
	unsigned int online_count = cpus_count(&settings->online_cpus);

	config->ring_cpu_bits = settings->needs_own_rings ? 0 : SHARED_RING_CPU_BITS;
	config->ring_bytes = settings->needs_own_rings ? OWN_RING_BYTES : SHARED_RING_BYTES;
	/* A ring is mapped twice over, and all of it is resident from the start. */
	if (!settings->needs_own_rings && !settings->waits && online_count <= FEW_CPUS)
		config->ring_bytes /= 2;
	/* Probes fire in bursts, and each stack is a copy until its tables are loaded. */
	if (config->probe && !settings->needs_own_rings && online_count <= MAX_CPUS_FOR_PROBE_RINGS)
		config->ring_bytes = SHARED_RING_BYTES * PROBE_RING_FACTOR;

	uint64_t ring_count =
		(online_count >> config->ring_cpu_bits) + !!(online_count % (1U << config->ring_cpu_bits));

	while (settings->max_ring_bytes && config->ring_bytes * ring_count > settings->max_ring_bytes &&
	       config->ring_bytes > MIN_RING_BYTES)
		config->ring_bytes /= 2;
	programs->ring_cpu_bits = config->ring_cpu_bits;
	programs->ring_bytes = config->ring_bytes;
}

/* The scratch slots for these CPUs, and for a few more that may follow them. */
static uint32_t slots_for(const struct programs *programs, const struct cpu_set *cpus)
{
	unsigned int rounded =
		(cpus_limit(cpus) + SCRATCH_CPU_STEP - 1) / SCRATCH_CPU_STEP * SCRATCH_CPU_STEP;

	return 1 + MIN(rounded, programs->cpu_limit) * programs->slots_per_cpu;
}

/* Each thread that is preempted during a walk holds one. The fewer CPUs there are, the more threads share
 * each. */
static uint32_t claimed_slots_per_cpu(const struct program_settings *settings)
{
	return MAX(MIN(CLAIMED_SLOTS_IN_ALL / cpus_count(&settings->online_cpus), MAX_CLAIMED_SLOTS),
		   MIN_CLAIMED_SLOTS);
}

static const char *const role_programs[ROLE_COUNT] = {
	[ROLE_EVENT] = "on_probe",       [ROLE_LAST_JUMP] = "on_last_jump",
	[ROLE_MALLOC] = "on_malloc",     [ROLE_CALLOC] = "on_calloc",
	[ROLE_MEMALIGN] = "on_memalign", [ROLE_POSIX_MEMALIGN] = "on_posix_memalign",
	[ROLE_REALLOC] = "on_realloc",   [ROLE_REALLOCARRAY] = "on_reallocarray",
	[ROLE_FREE] = "on_free",         [ROLE_SHUTDOWN] = "on_shutdown",
};

static void choose_probes(struct programs *programs, enum probe_kind kind)
{
	bool is_heap = kind == PROBE_HEAP;
	bool uses_multi_links = kind >= PROBE_UPROBE && attach_has_multi_links();

	bpf_program__set_autoload(program_named(programs, "on_tracepoint"), kind == PROBE_TRACEPOINT);
	for (enum probe_role role = 0; role < ROLE_COUNT; role++) {
		struct bpf_program *program = program_named(programs, role_programs[role]);

		bpf_program__set_autoload(program, role == ROLE_EVENT ? kind >= PROBE_KPROBE : is_heap);
		if (uses_multi_links)
			bpf_program__set_expected_attach_type(program, ATTACH_UPROBE_MULTI);
	}
	bpf_map__set_autocreate(map_named(programs, "heap_calls"), is_heap);
	bpf_map__set_autocreate(map_named(programs, "live_blocks"), is_heap);
	if (!is_heap)
		return;
	size_map(programs, "heap_calls", HEAP_THREADS + 128 * cpus_count(&programs->settings->online_cpus));
	size_map(programs, "live_blocks", MAX_LIVE_BLOCKS);
}

static struct error *configure(void *context, struct bpf_object *object)
{
	struct programs *programs = context;
	const struct program_settings *settings = programs->settings;
	struct bpf_config config = settings->config;
	bool has_bits = config.filter == FILTER_PIDS || config.filter == FILTER_TIDS;

	choose_rings(programs, &config);
	config.claimed_slots = settings->claims_slots ? claimed_slots_per_cpu(settings) : 0;
	config.slots_per_cpu = programs->slots_per_cpu = (settings->waits ? 2 : 1) + config.claimed_slots;
	config.has_task_helpers = has_helper(BPF_FUNC_task_pt_regs);
	config.address_bits = memory_address_bits();
	config.hash_seed = hash_secret();
	TRY(create_inner_maps(programs));

	size_map(programs, "rings", programs_ring_of(programs, programs->cpu_limit - 1) + 1);
	size_map(programs, "counters", programs->cpu_limit);
	size_map(programs, "scratches", slots_for(programs, &settings->online_cpus));
	count_map(programs, "plain_rules");
	count_map(programs, "kept_frames");
	size_map(programs, "target_bits", has_bits ? MAX_PID / IDS_PER_TARGET_WORD : 1);
	/* The kernel hands each CPU free LRU entries 128 at a time. */
	size_map(programs, "bindings", BOUND_PROCESSES + 128 * cpus_count(&settings->online_cpus));
	size_map(programs, "wait_slots", settings->waits ? WAIT_SLOTS : 1);
	size_map(programs, "wait_owners", settings->waits ? WAIT_SLOTS : 1);
	size_map(programs, "waiting", settings->waits ? WAITING_THREADS : 1);
	size_map(programs, "wait_ends", settings->waits ? WAIT_SLOTS + WAITING_THREADS : 1);

	bpf_program__set_autoload(program_named(programs, "find_user_registers"), !config.has_task_helpers);
	bpf_program__set_autoload(program_named(programs, "describe_address"), has_helper(BPF_FUNC_snprintf));
	bpf_program__set_autoload(program_named(programs, "on_sample"), settings->samples);
	bpf_program__set_autoload(program_named(programs, "on_switch"), settings->waits);
	bpf_program__set_autoload(program_named(programs, "on_wakeup"), settings->waits);
	bpf_program__set_autoload(program_named(programs, "on_waking"), config.wakers);
	bpf_program__set_autoload(program_named(programs, "scan_sleepers"), settings->waits);
	bpf_program__set_autoload(program_named(programs, "find_wait"), settings->waits);
	bpf_program__set_autoload(program_named(programs, "list_targets"),
				  config.probe && (config.filter != FILTER_NONE || config.in_pid_namespace));
	choose_probes(programs, config.probe);
	programs->bytes += resident_configure(object, &config, settings->max_ring_bytes);
	walkers_choose(object);

	int code = bpf_map__set_initial_value(map_named(programs, ".rodata.config"), &config, sizeof(config));

	return code ? error_errno(-code, "cannot configure the BPF program") : NULL;
}

static void *share(struct programs *programs, int fd, size_t size)
{
	struct shared_memory shared = { mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0), size };

	if (shared.bytes == MAP_FAILED)
		return NULL;
	VEC_PUSH(&programs->mapped, shared);
	return shared.bytes;
}

static void *share_array(struct programs *programs, const char *name)
{
	const struct bpf_map *map = map_named(programs, name);

	return share(programs, bpf_map__fd(map),
		     (size_t)bpf_map__max_entries(map) * bpf_map__value_size(map));
}

static struct error *connect_maps(struct programs *programs)
{
	struct bpf_test_run_opts run = { .sz = sizeof(run) };

	programs->control = share_array(programs, "control");
	programs->counters = share_array(programs, "counters");
	programs->target_bits = share_array(programs, "target_bits");
	programs->wait_channel = (struct wait_channel){
		.control = share_array(programs, "wait_control"),
		.ends_fd = bpf_map__fd(map_named(programs, "wait_ends")),
		.finder_fd = bpf_program__fd(program_named(programs, "find_wait")),
	};
	if (!programs->wait_channel.control || !programs->control || !programs->counters ||
	    !programs->target_bits)
		return load_refusal(errno, "to share a BPF array");
	programs->bindings_fd = bpf_map__fd(map_named(programs, "bindings"));
	programs->describer_fd = bpf_program__fd(program_named(programs, "describe_address"));
	programs->sampler_fd = MAX(bpf_program__fd(program_named(programs, "on_sample")), -1);
	if (bpf_prog_test_run_opts(bpf_program__fd(program_named(programs, "read_pid_namespace")), &run))
		return load_refusal(errno, "to run a BPF program");

	int finder_fd = bpf_program__fd(program_named(programs, "find_user_registers"));

	if (finder_fd >= 0 && (bpf_prog_test_run_opts(finder_fd, &run) || !run.retval))
		return error_hint(error_new("cannot find where this kernel saves a task's registers"),
				  "Linux 5.15 and later say where");
	return NULL;
}

bool programs_read_kernel(void *programs, uint64_t address, void *to, size_t size)
{
	uint64_t arguments[] = { address, size };
	struct bpf_test_run_opts run = { .sz = sizeof(run),
					 .ctx_in = arguments,
					 .ctx_size_in = sizeof(arguments) };

	if (bpf_prog_test_run_opts(bpf_program__fd(program_named(programs, "read_kernel_memory")), &run) ||
	    !run.retval)
		return false;
	memcpy(to, ((const struct programs *)programs)->control->kernel_bytes, size);
	return true;
}

/* If this fails, a stack ends at an inaccessible page, and is counted as unreadable. */
static void find_page_tables(struct programs *programs)
{
	struct kernel_reader kernel = { programs_read_kernel, programs };

	page_table_layout_find(&kernel, programs->control->own_page_table, &programs->control->page_tables);
}

struct error *programs_load(const struct program_settings *settings, struct programs **programs)
{
	struct programs *loaded = NEW(struct programs);
	struct load_request request = { settings->runtimes,  settings->log,
					settings->logs_work, memfd_create("ebprof-types", MFD_CLOEXEC),
					configure,           loaded };
	/* Without a walk in BPF no runtime is ever called, so none counts as missing. */
	bool walks = settings->config.user_stacks && !settings->config.frame_pointers_only;

	*loaded = (struct programs){ .settings = settings,
				     .cpu_limit = settings->cpu_limit,
				     .types_fd = request.types_fd,
				     .first_ring_fd = -1,
				     .first_chunk_fd = -1,
				     .scan_fd = -1 };

	struct error *error = load_object(&request, &loaded->object) ?: connect_maps(loaded);

	if (!error)
		error = walkers_open(&loaded->walkers, loaded->object, loaded->types_fd,
				     walks ? settings->runtimes : ~0U);
	loaded->settings = NULL;
	if (!error && settings->config.reads_page_tables)
		find_page_tables(loaded);
	if (error)
		programs_free(TAKE(loaded));
	*programs = loaded;
	return error;
}

void programs_add_runtime(struct programs *programs, unsigned int kind)
{
	walkers_add_runtime(&programs->walkers, kind);
}

uint32_t programs_refused_runtimes(const struct programs *programs)
{
	return programs->walkers.refused;
}

void programs_detach(struct programs *programs)
{
	VEC_EACH(fd, &programs->link_fds)
		close(*fd);
	VEC_FREE(&programs->link_fds);
}

void programs_free(struct programs *programs)
{
	if (!programs)
		return;
	programs_detach(programs);
	walkers_close(&programs->walkers);
	close_indirect(&programs->scan_fd);
	close_indirect(&programs->first_chunk_fd);
	VEC_EACH(shared, &programs->mapped)
		munmap(shared->bytes, shared->size);
	VEC_FREE(&programs->mapped);
	close_indirect(&programs->first_ring_fd);
	close_indirect(&programs->types_fd);
	bpf_object__close(programs->object);
	free(programs);
}

static struct error *attach_tracepoint(struct programs *programs, const char *name)
{
	const struct bpf_program *program = program_named(programs, name);
	bool is_typed =
		bpf_program__type(program) == BPF_PROG_TYPE_TRACING; /* it was loaded for its tracepoint */
	int fd = bpf_raw_tracepoint_open(is_typed ? NULL : basename(bpf_program__section_name(program)),
					 bpf_program__fd(program));

	if (fd < 0)
		return load_refusal(-fd, "a hook on the scheduler");
	VEC_PUSH(&programs->link_fds, fd);
	return NULL;
}

struct error *programs_follow_forks(struct programs *programs)
{
	return attach_tracepoint(programs, "on_fork");
}

struct error *programs_follow_scheduler(struct programs *programs)
{
	programs->scan_fd = bpf_link_create(bpf_program__fd(program_named(programs, "scan_sleepers")), 0,
					    BPF_TRACE_ITER, NULL);
	if (programs->scan_fd < 0)
		return load_refusal(-programs->scan_fd, "a BPF task iterator");
	if (bpf_program__autoload(program_named(programs, "on_waking")))
		TRY(attach_tracepoint(programs, "on_waking"));
	TRY(attach_tracepoint(programs, "on_wakeup"));
	return attach_tracepoint(programs, "on_switch");
}

struct error *programs_follow_pages(struct programs *programs, struct resident_hooks *hooks)
{
	return resident_attach(hooks, programs->object);
}

int programs_sampler_fd(const struct programs *programs)
{
	return programs->sampler_fd;
}

static uint64_t read_counter(const void *programs, enum counter counter)
{
	return programs_counter(programs, counter);
}

struct probe_object programs_probe_object(struct programs *programs)
{
	const struct bpf_program *tracepoint = program_named(programs, "on_tracepoint");
	struct probe_object object = {
		.programs.are_for_multi_links = bpf_program__expected_attach_type(program_named(
							programs, "on_probe")) == ATTACH_UPROBE_MULTI,
		.live_blocks_fd = bpf_map__fd(map_named(programs, "live_blocks")),
		.control = &programs->control->probes,
		.counter = read_counter,
		.context = programs,
	};

	for (enum probe_role role = 0; role < ROLE_COUNT; role++)
		object.programs.fds[role] = bpf_program__fd(program_named(programs, role_programs[role]));
	if (bpf_program__autoload(tracepoint))
		object.programs.fds[ROLE_EVENT] = bpf_program__fd(tracepoint);
	return object;
}

bool programs_add_target(struct programs *programs, uint32_t id)
{
	if (id >= MAX_PID)
		return false;

	uint64_t before = atomic_fetch_or(&programs->target_bits[id / IDS_PER_TARGET_WORD],
					  TARGET_NAMED << target_shift(id));

	return !(before >> target_shift(id) & (TARGET_NAMED | TARGET_INHERITED));
}

volatile struct bpf_control *programs_control(struct programs *programs)
{
	return programs->control;
}

struct wait_channel *programs_wait_channel(struct programs *programs)
{
	return &programs->wait_channel;
}

uint64_t programs_counter(const struct programs *programs, enum counter counter)
{
	uint64_t sum = 0;

	for (unsigned int cpu = 0; cpu < programs->cpu_limit; cpu++)
		sum += programs->counters[cpu].count[counter];
	return sum;
}

uint32_t programs_ring_of(const struct programs *programs, unsigned int cpu)
{
	return cpu >> programs->ring_cpu_bits;
}

int programs_new_ring(struct programs *programs)
{
	return programs->first_ring_fd >= 0 ? take_fd(&programs->first_ring_fd) : create_ring(programs);
}

bool programs_use_ring(struct programs *programs, uint32_t index, int fd)
{
	if (bpf_map_update_elem(bpf_map__fd(map_named(programs, "rings")), &index, &fd, BPF_ANY))
		return false;
	programs->bytes += programs->ring_bytes;
	return true;
}

bool programs_cover_cpus(struct programs *programs, const struct cpu_set *cpus)
{
	return walkers_want_slots(&programs->walkers, slots_for(programs, cpus));
}

uint8_t *programs_add_chunk(struct programs *programs, uint32_t index)
{
	AUTO_CLOSE int fd =
		programs->first_chunk_fd >= 0 ? take_fd(&programs->first_chunk_fd) : create_chunk();

	if (fd < 0 || bpf_map_update_elem(bpf_map__fd(map_named(programs, "chunks")), &index, &fd, BPF_ANY))
		return NULL;
	if (index)
		programs->bytes += CHUNK_SIZE;
	return share(programs, fd, CHUNK_SIZE);
}

void programs_bind(struct programs *programs, uint32_t pid, const struct process_binding *binding)
{
	/* If this fails, the process stays on the copy path and is bound after its next sample. */
	bpf_map_update_elem(programs->bindings_fd, &pid, binding, BPF_ANY);
}

static void run_iterator(int link_fd, struct buffer *found)
{
	AUTO_CLOSE int fd = bpf_iter_create(link_fd);

	while (fd >= 0 && buffer_read_fd(found, fd, SIZE_MAX - 1) == EAGAIN)
		continue;
}

void programs_scan_sleepers(struct programs *programs, struct buffer *found)
{
	run_iterator(programs->scan_fd, found);
}

void programs_list_targets(struct programs *programs, struct buffer *found)
{
	const struct bpf_program *lister = program_named(programs, "list_targets");

	if (!bpf_program__autoload(lister))
		return;

	AUTO_CLOSE int link_fd = bpf_link_create(bpf_program__fd(lister), 0, BPF_TRACE_ITER, NULL);

	run_iterator(link_fd, found);
	if (found->len)
		buffer_truncate(found, MIN(found->len, MAX_LISTED_TARGETS * (sizeof(struct sample_record) +
									     sizeof(uint64_t))));
}

const char *programs_describe_address(void *context, uint64_t runtime_addr)
{
	const struct programs *programs = context;
	struct bpf_test_run_opts run = { .sz = sizeof(run),
					 .ctx_in = &runtime_addr,
					 .ctx_size_in = sizeof(runtime_addr) };

	return bpf_prog_test_run_opts(programs->describer_fd, &run) || !run.retval
		       ? NULL
		       : programs->control->symbol;
}

uint64_t programs_bytes(const struct programs *programs)
{
	return programs->bytes + programs->walkers.added_bytes;
}
