/* ebprof doctor: checks each thing that a recording depends on, and prints a fix under each problem. */
#include "cli/command.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "capture/bpf/check.h"
#include "capture/bpf/freeze.h"
#include "cli/doctor_selftest.h"
#include "cli/messages.h"
#include "containers/census.h"
#include "host/cpus.h"
#include "host/kernel.h"
#include "host/privileges.h"

#define AMPLE_SAMPLE_RATE 999 /* the highest that any default asks for */

#define MIN_EXACT_PERCENT 90
#define COUNT_TOLERANCE 0.2
#define SPLIT_TOLERANCE_POINTS 10

enum finding {
	FINDING_OK,
	FINDING_NOTE,    /* nothing to fix */
	FINDING_LIMITED, /* recording works, but something will be missing */
	FINDING_FAILED,
	FINDING_COUNT,
};

struct examination {
	unsigned int counts[FINDING_COUNT];
	const char *subject;
	bool lacks_bpf; /* an earlier step has said why */
};

PRINTF_LIKE(4, 5)
static void say(struct examination *exam, enum finding finding, const char *fix, const char *format, ...)
{
	static const char *const words[FINDING_COUNT] = { "ok", "note", "warn", "FAIL" };
	CLEANUP(buffer_free) struct buffer text = { 0 };
	va_list args;

	va_start(args, format);
	buffer_vprintf(&text, format, args);
	va_end(args);

	AUTO_FREE char *clean = text_clean(buffer_text(&text));

	printf("%-4s  %-10s  %s\n", words[finding], exam->subject, clean);
	if (fix)
		printf("%18s%s\n", "", fix);
	fflush(stdout);
	exam->counts[finding]++;
}

/* Reports and frees the error, if there is one. A hint to run the doctor is cut off. */
static bool say_error(struct examination *exam, enum finding finding, struct error *error)
{
	if (!error)
		return false;

	char *referral = error->hint ? strcasestr(error->hint, "see what is missing") : NULL;

	if (referral) {
		while (referral > error->hint && !strchr(",;.", *referral))
			referral--;
		*referral = '\0';
	}
	say(exam, finding, error->hint, "%s", error->message);
	error_free(error);
	return true;
}

static void examine_kernel(struct examination *exam)
{
	struct kernel_identity kernel = kernel_identify();
	struct kernel_version version = kernel.version;

	if (freeze_is_possible(version, ""))
		say(exam, FINDING_LIMITED, "upgrade to 6.1.36, 6.3.10, or 6.4 and later",
		    "%s (%u.%u.%u) can freeze if BPF walks stacks", kernel.system, version.major,
		    version.minor, version.patch);
	else
		say(exam, FINDING_OK, NULL, "%s (%u.%u.%u)", kernel.system, version.major, version.minor,
		    version.patch);
}

/* Both backends need these. What only BPF needs is a warning, because the perf backend then takes over. */
static void examine_perf_events(struct examination *exam)
{
	struct perf_access access;

	if (say_error(exam, FINDING_FAILED, perf_access_probe(&access)))
		return;
	if (access.all_tasks && access.kernel)
		say(exam, FINDING_OK, NULL, "may sample every process, and the kernel");
	else
		say(exam, FINDING_LIMITED, "run it with sudo or CAP_PERFMON", "may sample %s%s",
		    access.all_tasks ? "every process" : "only your own processes",
		    access.kernel ? "" : ", and not their time in the kernel");
}

static void examine_btf(struct examination *exam)
{
	if (kernel_has_btf()) {
		say(exam, FINDING_OK, NULL, "the kernel describes its own types");
		return;
	}
	exam->lacks_bpf = true;
	say(exam, FINDING_LIMITED, "mount sysfs, or use a kernel built with CONFIG_DEBUG_INFO_BTF=y",
	    "there is no /sys/kernel/btf/vmlinux, which BPF needs");
}

static void examine_privileges(struct examination *exam)
{
	if (say_error(exam, FINDING_LIMITED, privileges_check()))
		exam->lacks_bpf = true;
	else if (!say_error(exam, FINDING_LIMITED, privileges_check_naming()))
		say(exam, FINDING_OK, NULL, "enough to use BPF, and to read the files of every process");
}

static void examine_lockdown(struct examination *exam)
{
	enum lockdown lockdown = kernel_lockdown();

	if (lockdown != LOCKDOWN_CONFIDENTIALITY) {
		say(exam, FINDING_OK, NULL,
		    lockdown == LOCKDOWN_NONE ? "off" : "integrity mode, which allows sampling");
		return;
	}
	exam->lacks_bpf = true;
	say(exam, FINDING_LIMITED, "boot with lockdown=integrity",
	    "confidentiality mode does not let BPF read kernel memory");
}

static void examine_settings(struct examination *exam)
{
	long rate = kernel_sysctl("kernel/perf_event_max_sample_rate", -1);
	long restriction = kernel_sysctl("kernel/kptr_restrict", 0);
	bool is_slow = rate >= 0 && rate < AMPLE_SAMPLE_RATE;

	if (rate < 0)
		say(exam, FINDING_FAILED, "use a kernel built with CONFIG_PERF_EVENTS=y, with /proc mounted",
		    "there is no kernel.perf_event_max_sample_rate");
	if (is_slow)
		say(exam, FINDING_LIMITED, "sysctl kernel.perf_event_max_sample_rate=10000",
		    "kernel.perf_event_max_sample_rate allows only %ld samples a second", rate);
	if (restriction >= 2)
		say(exam, FINDING_LIMITED, "sysctl kernel.kptr_restrict=1",
		    "kernel.kptr_restrict=%ld hides the names of kernel functions", restriction);
	if (rate >= 0 && !is_slow && restriction < 2)
		say(exam, FINDING_OK, NULL,
		    "perf_event_max_sample_rate=%ld, perf_event_paranoid=%ld, kptr_restrict=%ld", rate,
		    kernel_sysctl("kernel/perf_event_paranoid", 0), restriction);
}

static void examine_cpus(struct examination *exam)
{
	struct cpu_set online;

	if (say_error(exam, FINDING_FAILED, cpus_online(&online)))
		return;

	AUTO_FREE char *list = cpus_format(&online);

	say(exam, FINDING_OK, NULL, "%u online (%s)", cpus_count(&online), list);
}

static void examine_pmu(struct examination *exam)
{
	if (kernel_has_pmu())
		say(exam, FINDING_OK, NULL, "hardware events such as -e cycles are available");
	else
		say(exam, FINDING_NOTE,
		    "the default event does not need them; for -e cycles, enable the PMU in the hypervisor",
		    "no hardware counters, as in most virtual machines");
}

static void examine_processes(struct examination *exam)
{
	if (say_error(exam, FINDING_FAILED, privileges_check_proc()))
		return;
	if (privileges_in_initial_pid_namespace())
		say(exam, FINDING_OK, NULL, "all processes of the host are visible");
	else
		say(exam, FINDING_NOTE,
		    "to see all processes, share the host's pid namespace: docker run --pid=host, or hostPID: true",
		    "only the processes of this pid namespace are visible");
}

static void examine_containers(struct examination *exam, const struct cgroups *cgroups)
{
	struct container_census census = container_census_take(cgroups);

	exam->subject = "runtimes";
	if (census.containers)
		say(exam, FINDING_OK, NULL, "%zu container%s running: %s", census.containers,
		    census.containers == 1 ? "" : "s",
		    *census.runtimes ? census.runtimes : "unknown runtime");
	else
		say(exam, FINDING_OK, NULL, "no containers are running; %zu systemd units are running",
		    census.units);
	if (census.unnamed)
		say(exam, FINDING_LIMITED,
		    "run it with sudo, in the host's pid namespace; until then, use their short ids",
		    "the names of %zu containers cannot be read from here", census.unnamed);
}

static void examine_cgroups(struct examination *exam)
{
	struct cgroups *cgroups = cgroups_open();
	bool has_pressure = cgroups->v2 && access("/proc/pressure/cpu", F_OK) == 0;

	if (!cgroups->v2 && !cgroups->v1_cpu) {
		say(exam, FINDING_LIMITED, "mount -t cgroup2 none /sys/fs/cgroup",
		    "no cgroup file system is mounted, so containers cannot be told apart");
	} else {
		const char *layout = cgroups->hierarchies.len > 1 ? "hybrid" : "v2";

		say(exam, has_pressure ? FINDING_OK : FINDING_NOTE,
		    has_pressure ? NULL : "to get it, boot with psi=1 and mount cgroup v2",
		    "%s, %s CPU pressure", cgroups->v2 ? layout : "v1", has_pressure ? "with" : "without");
		examine_containers(exam, cgroups);
	}
	cgroups_close(cgroups);
}

static void examine_bpf(struct examination *exam)
{
	if (exam->lacks_bpf || exam->counts[FINDING_FAILED]) {
		say(exam, FINDING_NOTE, NULL, "not tried, for the reasons above");
		return;
	}

	struct bpf_check check = check_bpf_programs();

	if (!check.refusals.len)
		say(exam, FINDING_OK, NULL,
		    "every program and runtime loads (%" PRIu64 " of %d verifier steps)", check.steps,
		    MAX_VERIFIER_STEPS);
	VEC_EACH(refusal, &check.refusals)
		say_error(exam, FINDING_LIMITED, *refusal);
	VEC_FREE(&check.refusals);
}

static void report_backend(struct examination *exam, const struct backend_choice *choice)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	if (choice->kind == BACKEND_BPF) {
		say(exam, FINDING_OK, NULL, "bpf: stacks are walked in the kernel");
		return;
	}
	backend_describe(choice, &text);
	say(exam, FINDING_LIMITED, "for the bpf backend, fix the warnings above", "%s",
	    buffer_text(&text) + strlen("backend "));
}

static void judge_self_test(struct examination *exam, const struct self_test *test)
{
	double exact = test->deep_samples + test->shallow_samples;
	double exact_percent = 100 * exact / MAX(exact + test->wrong_samples, 1);
	double deep_percent = 100 * test->deep_samples / MAX(exact, 1);
	enum finding finding = FINDING_FAILED;
	const char *fix = NULL;

	if (test->samples == 0) {
		fix = "no sampling interrupt arrived: see dmesg, and the hypervisor's timer settings";
	} else if (exact_percent < MIN_EXACT_PERCENT) {
		fix = "fix any warning above; if that does not help, report this output as a bug";
	} else if (fabs(test->samples / test->expected_samples - 1) > COUNT_TOLERANCE ||
		   fabs(deep_percent - SELF_TEST_DEEP_PERCENT) > SPLIT_TOLERANCE_POINTS) {
		finding = FINDING_LIMITED;
		fix = "timer interrupts come unevenly, as in a virtual machine that is short of CPU: counts are approximate";
	} else {
		finding = FINDING_OK;
	}
	say(exam, finding, fix,
	    "%.0f samples (%.0f expected), %.0f%% with the exact stack, split %.0f/%.0f (%d/%d expected)",
	    test->samples, test->expected_samples, exact_percent, deep_percent,
	    exact > 0 ? 100 - deep_percent : 0, SELF_TEST_DEEP_PERCENT, 100 - SELF_TEST_DEEP_PERCENT);
}

static void examine_recording(struct examination *exam)
{
	struct self_test test;

	if (exam->counts[FINDING_FAILED]) {
		say(exam, FINDING_NOTE, NULL, "not run until the failures above are fixed");
	} else if (!say_error(exam, FINDING_FAILED, self_test_run(&test))) {
		judge_self_test(exam, &test);
		/* The recorder's own choice, so the two cannot disagree. */
		exam->subject = "backend";
		report_backend(exam, &test.backend);
	}
}

static int run_doctor(void *settings, const struct arguments *arguments)
{
	static const struct {
		const char *subject;
		void (*examine)(struct examination *exam);
	} steps[] = {
		{ "kernel", examine_kernel },
		{ "perf", examine_perf_events },
		{ "BTF", examine_btf },
		{ "privileges", examine_privileges },
		{ "lockdown", examine_lockdown },
		{ "sysctls", examine_settings },
		{ "CPUs", examine_cpus },
		{ "PMU", examine_pmu },
		{ "processes", examine_processes },
		{ "cgroups", examine_cgroups },
		{ "BPF", examine_bpf },
		{ "self-test", examine_recording },
	};
	struct examination exam = { 0 };

	(void)settings;
	(void)arguments;
	privileges_raise_limits();
	for (size_t i = 0; i < ARRAY_LEN(steps); i++) {
		exam.subject = steps[i].subject;
		steps[i].examine(&exam);
	}
	if (exam.counts[FINDING_FAILED])
		puts("\nRecording does not work here until the failures are fixed.");
	else
		puts(exam.counts[FINDING_LIMITED] ? "\nRecording works here, within the limits above."
						  : "\nRecording works here.");
	if (fflush(stdout) != 0 || ferror(stdout))
		return message_error(error_errno(errno, "cannot write to standard output"));
	return exam.counts[FINDING_FAILED] ? STATUS_FAILED : STATUS_OK;
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "check this host, and say how to fix what is missing",
	.description = "Checks the kernel, privileges, settings, cgroups and container runtimes. Then it\n"
		       "records a small test program for a second, and compares the result with the\n"
		       "known answer. It says which backend a recording would use, and what that one\n"
		       "cannot do. It changes nothing. If recording does not work, it exits with 1.\n"
		       "\n"
		       "  sudo ebprof doctor\n",
	.run = run_doctor,
};
