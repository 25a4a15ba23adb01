#include "capture/probes/overhead.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <math.h>
#include <unistd.h>

#include "base/clock.h"

#define TIMED_ROUNDS 5
#define CALLS_PER_ROUND 40
#define STACK_COST_NS 3000
/* The credit is the budget for this much time. */
#define MAX_CREDIT_NS (2 * NS_PER_SECOND)
#define FIRST_CREDIT_NS (NS_PER_SECOND / 2)
/* Above this, an error of the costs changes the estimate too much. */
#define MAX_STATED_SHARE 0.75

/* Two functions that do nothing: the kernel emulates the first one's first instruction, and steps the
 * other's. */
#ifdef __aarch64__
#define EMULATED_CODE "b 1f\n1: ret\n"
#define STEPPED_CODE "mov x0, x0\nret\n"
#else
#define EMULATED_CODE "jmp 1f\n1: ret\n"
#define STEPPED_CODE "ret\n"
#endif
#define HIDDEN_FUNCTION(name, code) \
	".globl " name "\n.hidden " name "\n.type " name ", %function\n" name ": " code

__asm__(".pushsection .text\n.balign 16\n" HIDDEN_FUNCTION("overhead_emulated", EMULATED_CODE)
		HIDDEN_FUNCTION("overhead_stepped", STEPPED_CODE) ".popsection");

void overhead_emulated(void);
void overhead_stepped(void);

/* Turns an address into an offset in the program's file. The program is the first object that is listed. */
static int find_file_offset(struct dl_phdr_info *program, size_t size __attribute__((unused)), void *place)
{
	uint64_t elf_addr = *(uint64_t *)place - program->dlpi_addr;

	for (const Elf64_Phdr *header = program->dlpi_phdr; header < program->dlpi_phdr + program->dlpi_phnum;
	     header++)
		if (header->p_type == PT_LOAD && elf_addr - header->p_vaddr < header->p_filesz)
			*(uint64_t *)place = elf_addr - header->p_vaddr + header->p_offset;
	return 1;
}

static struct probe_site site_of(void (*function)(void))
{
	struct probe_site site = { .file_offset = (uintptr_t)function, .role = ROLE_FREE };

	dl_iterate_phdr(find_file_offset, &site.file_offset);
	return site;
}

static double time_hit(bool is_stepped)
{
	uint64_t best_ns = UINT64_MAX;

	for (int round = 0; round < TIMED_ROUNDS; round++) {
		uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

		/* The calls are direct, because the functions have no landing pads. */
		for (int i = 0; i < CALLS_PER_ROUND; i++)
			is_stepped ? overhead_stepped() : overhead_emulated();
		best_ns = MIN(best_ns, clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
	}
	return (double)best_ns / CALLS_PER_ROUND;
}

struct error *hit_costs_measure(const struct probe_programs *programs, struct link_closers *closers,
				struct hit_costs *costs)
{
	struct probe_site both[] = { site_of(overhead_emulated), site_of(overhead_stepped) };
	probe_sites sites = { both, .len = ARRAY_LEN(both) };
	AUTO_CLOSE int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	link_list links = { 0 };
	int code = fd < 0 ? errno : attach_uprobes(programs, fd, &sites, getpid(), &links);

	*costs = (struct hit_costs){ time_hit(false), time_hit(true) };
	links_close(closers, &links);
	return code ? attach_explain_refusal(code) : NULL;
}

struct overhead_meter overhead_meter_new(struct hit_costs costs, double max_overhead, bool is_command,
					 struct overhead_reading first)
{
	double share = isinf(max_overhead) ? 1 : max_overhead / (1 + max_overhead);

	return (struct overhead_meter){ costs, share, share * (is_command ? MAX_CREDIT_NS : FIRST_CREDIT_NS),
					.last = first };
}

/* A total falls when a process ends. */
static double rise(uint64_t before, uint64_t after)
{
	return after > before ? (double)(after - before) : 0;
}

/* The part of `elapsed_ns` in which one thread was not kept from a CPU, if all threads fare alike. */
static double time_of_thread(double elapsed_ns, double cpu_ns, double queued_ns)
{
	return elapsed_ns - queued_ns * elapsed_ns / MAX(cpu_ns + queued_ns, elapsed_ns);
}

bool overhead_meter_take(struct overhead_meter *meter, struct overhead_reading reading)
{
	const struct overhead_reading *last = &meter->last;
	double elapsed_ns = MAX(rise(last->time_ns, reading.time_ns), 1);
	double cost_ns = rise(last->emulated_hits, reading.emulated_hits) * meter->costs.emulated_ns +
			 rise(last->stepped_hits, reading.stepped_hits) * meter->costs.stepped_ns +
			 rise(last->stacks, reading.stacks) * STACK_COST_NS;
	double cpu_ns = rise(last->cpu_ns, reading.cpu_ns),
	       queued_ns = rise(last->queued_ns, reading.queued_ns);
	double allocations = rise(last->allocations, reading.allocations);
	/* The time that the target had: on several CPUs, or on one when it was not kept from it. */
	double had_ns = MAX(cpu_ns, elapsed_ns - queued_ns);
	double thread_cost_ns = cost_ns * MIN((double)reading.most_allocations / MAX(allocations, 1), 1);
	double thread_had_ns = time_of_thread(elapsed_ns, cpu_ns, queued_ns);

	/* Threads that only compute must not hide one that only allocates. */
	if (thread_cost_ns * had_ns > cost_ns * thread_had_ns) {
		had_ns = MIN(had_ns, elapsed_ns);
		cost_ns = had_ns * MIN(thread_cost_ns / MAX(thread_had_ns, 1), 1);
	}
	had_ns = MAX(had_ns, MAX(cost_ns, 1));
	meter->share = cost_ns / had_ns;
	meter->allocations_per_second = allocations * NS_PER_SECOND / elapsed_ns;
	meter->credit_ns = MIN(meter->credit_ns + (meter->allowed_share * had_ns - cost_ns),
			       meter->allowed_share * MAX_CREDIT_NS);
	meter->last = reading;
	return meter->credit_ns >= 0;
}

void overhead_describe(const struct overhead_meter *meter, struct buffer *text)
{
	double share = MIN(meter->share, MAX_STATED_SHARE);
	double percent = 100 * share / (1 - share);

	buffer_printf(text, "%.0f allocations a second slow the target by %s %.0f%%",
		      meter->allocations_per_second,
		      percent < 1                       ? "less than"
		      : meter->share > MAX_STATED_SHARE ? "more than"
							: "about",
		      MAX(percent, 1));
}
