#include "record/backend.h"

#include "capture/bpf/freeze.h"
#include "host/privileges.h"

#define FREEZE_FIX "upgrade to 6.1.36, 6.3.10 or later; if this kernel has the fix, add --risk-freeze"

struct error *backend_check_bpf(const char **reason)
{
	*reason = "no privileges for BPF";
	TRY(privileges_check());
	*reason = "the kernel has no BTF";
	if (!kernel_has_btf())
		return error_hint(
			error_new("the kernel has no BTF (/sys/kernel/btf/vmlinux), which BPF needs"),
			"mount sysfs, or use a kernel built with CONFIG_DEBUG_INFO_BTF=y");
	*reason = "kernel lockdown forbids BPF";
	if (kernel_lockdown() == LOCKDOWN_CONFIDENTIALITY)
		return error_hint(error_new("kernel lockdown does not let BPF read kernel memory"),
				  "boot with lockdown=integrity");
	*reason = NULL;
	return NULL;
}

struct error *backend_freeze_error(struct kernel_version version, const char *consequence)
{
	return error_hint(error_new("Linux %u.%u.%u can freeze when BPF reads user memory%s", version.major,
				    version.minor, version.patch, consequence),
			  FREEZE_FIX);
}

const char *backend_name(enum backend_kind kind)
{
	return kind == BACKEND_PERF ? "perf" : kind == BACKEND_BPF ? "bpf" : "auto";
}

void backend_describe(const struct backend_choice *choice, struct buffer *text)
{
	buffer_printf(text, "backend %s", backend_name(choice->kind));
	if (choice->kind != BACKEND_PERF)
		return;
	if (choice->reason)
		buffer_printf(text, " (%s)", choice->reason);
	buffer_printf(text, ": %sno waits, no interpreter frames in samples, at most 64 KB of each stack",
		      choice->access.kernel ? "" : "no kernel samples, ");
}
