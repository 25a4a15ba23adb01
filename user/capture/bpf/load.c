#include "capture/bpf/load.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "capture/bpf/image.h"
#include "capture/bpf/kernel_types.h"
#include "host/kernel.h"
#include "runtimes/table.h"

#define VERIFIER_STATISTICS 4
#define MAX_TYPES_BYTES (1 << 20)

/* libbpf's print hook takes no context. */
static _Thread_local const struct load_request *current_request;

PRINTF_LIKE(2, 0)
static int keep_message(enum libbpf_print_level level, const char *format, va_list arguments)
{
	const struct load_request *request = current_request;

	if (request && request->log &&
	    (level != LIBBPF_DEBUG || (request->logs_work && strstr(format, "LOAD LOG"))))
		buffer_vprintf(request->log, format, arguments);
	return 0;
}

/* The kernel answers EPERM for this as for much else, so only its version can point to the cause. */
static bool may_lack_locked_memory(void)
{
	struct kernel_version version = kernel_identify().version;
	struct rlimit limit;

	return (version.major < 5 || (version.major == 5 && version.minor < 11)) &&
	       !getrlimit(RLIMIT_MEMLOCK, &limit) && limit.rlim_cur != RLIM_INFINITY;
}

struct error *load_refusal(int code, const char *what)
{
	struct error *error = error_errno(code, "the kernel refuses %s", what);

	if (!kernel_has_btf())
		return error_hint(error,
				  "it was built without BTF (CONFIG_DEBUG_INFO_BTF): see ebprof doctor");
	if (kernel_lockdown() == LOCKDOWN_CONFIDENTIALITY)
		return error_hint(error,
				  "kernel lockdown is set to confidentiality: boot with lockdown=integrity");
	if (code == EPERM && may_lack_locked_memory())
		return error_hint(
			error,
			"before Linux 5.11, BPF's memory counts against ulimit -l: add CAP_SYS_RESOURCE, or use docker run --ulimit memlock=-1");
	if (code == ENOMEM)
		return error_hint(error, "free some memory, or raise the memory limit of ebprof's cgroup");
	return error_hint(
		error,
		"BPF sampling needs what Linux 5.10 has; record with -v for the verifier's log, or see what is missing: ebprof doctor");
}

#define RUNTIME_ENTRY_POINTS(name, parts) { #name "_find_rule_in_slot", #name "_add_frames_in_slot" },

static bool is_unwanted(const char *function, uint32_t runtimes)
{
	static const char *const entry_points[RUNTIME_COUNT][2] = { RUNTIMES(RUNTIME_ENTRY_POINTS) };

	for (unsigned int kind = 0; kind < RUNTIME_COUNT; kind++)
		if (!(runtimes >> kind & 1) &&
		    (!strcmp(function, entry_points[kind][0]) || !strcmp(function, entry_points[kind][1])))
			return true;
	return false;
}

/*
 * Points each call of an unwanted runtime at runtime_not_loaded(). libbpf gives the kernel only the functions
 * that a program calls. A constant that skips the call would not do: kernels verify such functions anyway.
 * `image` is our own, so its offsets need no checks.
 */
static void leave_out_runtimes(char *image, uint32_t runtimes)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)image;
	const Elf64_Shdr *sections = (const Elf64_Shdr *)(image + header->e_shoff);

	for (const Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++) {
		if (section->sh_type != SHT_REL || !(sections[section->sh_info].sh_flags & SHF_EXECINSTR))
			continue;

		const Elf64_Shdr *table = &sections[section->sh_link];
		const Elf64_Sym *symbols = (const Elf64_Sym *)(image + table->sh_offset);
		const char *names = image + sections[table->sh_link].sh_offset;
		Elf64_Rel *relocations = (Elf64_Rel *)(image + section->sh_offset);
		uint64_t stand_in = 0;

		while (strcmp(names + symbols[stand_in].st_name, "runtime_not_loaded") != 0)
			stand_in++;
		for (Elf64_Rel *call = relocations; call < relocations + section->sh_size / sizeof(*call);
		     call++)
			if (is_unwanted(names + symbols[ELF64_R_SYM(call->r_info)].st_name, runtimes))
				call->r_info = ELF64_R_INFO(stand_in, ELF64_R_TYPE(call->r_info));
	}
}

/* A limit on the size of files holds for one in memory too. Without that file, libbpf searches all types. */
static bool may_write_types(int fd)
{
	struct rlimit limit;

	return fd >= 0 && !getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur >= MAX_TYPES_BYTES;
}

static struct error *open_and_load(const struct load_request *request, struct bpf_object **object)
{
	CLEANUP(buffer_free) struct buffer image = { 0 };
	AUTO_FREE char *types_path =
		may_write_types(request->types_fd) ? xasprintf("/proc/self/fd/%d", request->types_fd) : NULL;
	struct bpf_object_open_opts options;

	/* libbpf refuses options whose padding is not zero. */
	memset(&options, 0, sizeof(options));
	options.sz = sizeof(options);
	options.object_name = "ebprof";
	options.btf_custom_path = types_path;
	options.kernel_log_level = request->logs_work ? VERIFIER_STATISTICS : 0;
	if (!bpf_image_unpack(&image))
		return error_hint(error_new("the built-in BPF program is damaged"), "install ebprof again");
	leave_out_runtimes(image.data, request->runtimes);
	*object = bpf_object__open_mem(image.data, image.len, &options);
	if (!*object)
		return error_errno(errno, "cannot read the built-in BPF program");
	TRY(request->configure(request->context, *object));

	bool has_types = !types_path || lseek(request->types_fd, 0, SEEK_END) > 0;
	int code = has_types ? 0 : kernel_types_write(bpf_object__btf(*object), request->types_fd);

	code = code ?: -bpf_object__load(*object);
	return code ? load_refusal(code, "the BPF program") : NULL;
}

struct error *load_object(const struct load_request *request, struct bpf_object **object)
{
	libbpf_set_print(keep_message);
	current_request = request;

	struct error *error = open_and_load(request, object);

	current_request = NULL;
	return error;
}
