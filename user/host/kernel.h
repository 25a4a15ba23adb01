/*
 * The running kernel: its true version, its settings, and what it was built with. Nothing here changes any.
 */
#pragma once

#include "base/alloc.h"

struct kernel_version {
	unsigned int major;
	unsigned int minor;
	unsigned int patch;
};

/* The upstream version behind `uname -r`, which Debian and Ubuntu hold at x.y.0: Debian has the true one in
 * `uname -v` (`build`), Ubuntu in /proc/version_signature (`signature`, "" elsewhere). */
struct kernel_version kernel_true_version(const char *release, const char *build, const char *signature);

/* Whether reading user memory from the sampling interrupt can deadlock this version, as it was released
 * upstream. capture/bpf/freeze.h answers for the running kernel. */
bool kernel_can_freeze(struct kernel_version version);
bool kernel_has_freeze_fix(struct kernel_version version);

struct kernel_identity {
	struct kernel_version version; /* the true one */
	char system[200];              /* "Linux 6.1.0-18-amd64 x86_64" */
	char arch[65];                 /* "x86_64" */
	char host_name[65];
};

struct kernel_identity kernel_identify(void);

/* The number in /proc/sys/`name`, such as "kernel/kptr_restrict", or `fallback` if it cannot be read. */
long kernel_sysctl(const char *name, long fallback);

enum lockdown {
	LOCKDOWN_NONE,
	LOCKDOWN_INTEGRITY,       /* does not affect ebprof */
	LOCKDOWN_CONFIDENTIALITY, /* BPF may not read kernel memory */
};

enum lockdown kernel_lockdown(void);
bool kernel_has_btf(void);

/* Whether it was built with PREEMPT_RT, where most locks sleep. */
bool kernel_is_realtime(void);

/* Whether the processor's hardware counters are available. Most virtual machines have none. */
bool kernel_has_pmu(void);
